"""Count a frame's words in one pass, with no Python on the executors.

Only the counts and the first lines come to the driver, a part of bounded size at a time.
"""

import math
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from mtvocab._support.arrays import WordCounts
from mtvocab.corpus.corpora import Counted
from mtvocab.corpus.kinds import first_lines, warn_of_kind
from mtvocab.corpus.spark.columns import fault_of, place_of
from mtvocab.errors import MtvocabError

PART_BYTES = 16 << 20
_BUCKETS_PER_PART = 16  # enough for hashing to fill the parts evenly
_SAMPLE_LINES = 1000
_ASCII_WHITESPACE = r"[ \t\n\x0B\f\r]+"

# No word starts with a space, so lines are counted among the words, as their faults are.
_LINE = " line"
_WORD = "word"


def counted(frame: DataFrame, names: Sequence[str], texts: Sequence[Column]) -> Iterator[Counted]:
    """Each column's sentences and first lines, and then its words, part by part."""
    counts = _count(frame, texts).persist()
    try:
        sentences, size = _totals(counts, names)
        head = frame.select(*texts).limit(_SAMPLE_LINES).collect()
        for column, number in sentences.items():
            samples = [row[column] for row in head]
            lines = first_lines(pa.array(samples, pa.string()))
            warn_of_kind(lines, place_of(names[column]), from_file=True)
            yield Counted(column, _unpacked(""), number, samples)
        for row in _packed(counts, size).toLocalIterator():
            yield Counted(row["column"], _unpacked(row["entries"]), 0, [])
    finally:
        counts.unpersist()


def _count(frame: DataFrame, texts: Sequence[Column]) -> DataFrame:
    """The columns `column`, `word` and `count`."""
    lines = frame.select(sql.posexplode(sql.array(*texts)).alias("column", "text"))
    fault = fault_of(lines["text"])
    words = sql.concat(sql.split("text", _ASCII_WHITESPACE), sql.array(sql.lit(_LINE)))
    word = sql.explode(sql.when(fault.isNull(), words).otherwise(sql.array(fault)))
    found = lines.select("column", word.alias("word")).where(sql.col("word") != "")
    return found.groupBy("column", "word").count()


def _totals(counts: DataFrame, names: Sequence[str]) -> tuple[dict[int, int], int]:
    """Each column's number of sentences, and the bytes that the counts take. Faults are errors."""
    kind = sql.when(_is_word(), _WORD).otherwise(counts["word"]).alias("kind")
    sums = sql.sum("count").alias("rows"), sql.sum(sql.octet_length(_entry())).alias("size")
    totals = counts.groupBy("column", kind).agg(*sums).collect()
    for total in sorted(totals):
        if total.kind not in (_WORD, _LINE):
            rows = "1 row holds" if total.rows == 1 else f"{total.rows:,} rows hold"
            place = place_of(names[total.column])
            raise MtvocabError(f"{place}: {rows}{total.kind}")
    sentences = {total.column: total.rows for total in totals if total.kind == _LINE}
    return sentences, sum(total.size for total in totals)


def _is_word() -> Column:
    return ~sql.col("word").startswith(" ")


def _entry() -> Column:
    return sql.concat_ws(" ", "word", "count")


def _packed(counts: DataFrame, size: int) -> DataFrame:
    """Many entries in each row, because a row has a price. A partition holds one part."""
    parts = max(math.ceil(size / PART_BYTES), 1)
    bucket = sql.pmod(sql.xxhash64("word"), sql.lit(parts * _BUCKETS_PER_PART))
    return (
        counts.where(_is_word())
        .withColumn("bucket", bucket)
        .repartition(parts, "bucket")
        .groupBy("bucket", "column")
        .agg(sql.concat_ws(" ", sql.collect_list(_entry())).alias("entries"))
    )


def _unpacked(entries: str) -> WordCounts:
    """
    >>> words, counts = _unpacked("Hund 7 3 1")
    >>> words.to_pylist(), counts.tolist()
    (['Hund', '3'], [7, 1])
    """
    fields = pc.split_pattern(pa.array([entries] if entries else [], pa.string()), " ").flatten()
    return WordCounts(fields[0::2], fields[1::2].cast(pa.int64()).to_numpy())
