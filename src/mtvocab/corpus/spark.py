"""Reads a Spark `DataFrame` as a corpus: counts its words in one pass, with no Python on executors.

Only the counts and the first lines come to the driver, a part of bounded size at a time. This
module imports `pyspark`, so it is imported only once `is_frame` says yes.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import StringType

from mtvocab._support.arrays import WordCounts
from mtvocab.corpus.columns import Columns, column_place, is_number
from mtvocab.corpus.corpora import Corpus, CountedPart, Reading
from mtvocab.corpus.kinds import lines_to_judge, refuse_other_text
from mtvocab.corpus.lines import MAX_LINE_BYTES
from mtvocab.corpus.records import column_names, default_columns, locate, refuse_shared_names
from mtvocab.errors import MtvocabError
from mtvocab.specials import ASCII_WHITESPACE

NAME = "DataFrame"  # what a message calls a frame

# Each completes a message such as "2 rows hold". No word starts with a space, as these do, so
# `counting` can count them among the words.
_NULL = " a null, not a sentence. Drop such rows with frame.dropna(subset=[...]), or fill them."
_NOT_UTF8 = " text that is not UTF-8. Convert the files, or filter by is_valid_utf8."
_TOO_LONG = f" a line over the limit of {MAX_LINE_BYTES >> 20} MiB. Split it into sentences."


def refuse_stream(frame: DataFrame) -> None:
    """Refuse a frame of Structured Streaming."""
    if frame.isStreaming:
        raise MtvocabError(
            f"{NAME}: a stream has no end. Read the text with spark.read, or use foreachBatch."
        )


def text_column(frame: DataFrame, name: str) -> Column:
    """Return a column as strings that compare byte by byte, whatever its collation."""
    path = locate(name, frame_fields(frame), NAME)
    try:
        column = frame[".".join(map(_in_backticks, path))]
        kind = frame.select(column).schema[0].dataType
    except AnalysisException:  # the column exists, so its name is ambiguous
        raise MtvocabError(
            f"{NAME}: several columns are named {path[-1]!r}, in upper or lower case. Rename all "
            "but one."
        ) from None
    if not isinstance(kind, StringType):
        raise MtvocabError(
            f"{column_place(NAME, name)}: holds {kind.simpleString()}, not sentences. "
            "Name a column of strings, or cast it."
        )
    return column.cast(StringType())


def _in_backticks(name: str) -> str:
    """Quote a name so that Spark takes it literally, dots and all."""
    return "`" + name.replace("`", "``") + "`"


def fault_of(text: Column) -> Column:
    """Return a column that says what each row holds in place of a sentence, or else is null."""
    return (
        sql.when(text.isNull(), _NULL)
        .when(sql.octet_length(text) > MAX_LINE_BYTES, _TOO_LONG)
        .when(~sql.is_valid_utf8(text), _NOT_UTF8)
    )


def frame_fields(frame: DataFrame) -> dict[str, list[str]]:
    """Return each top-level column of a frame, with the names of the fields in it."""
    return {field.name: getattr(field.dataType, "names", []) for field in frame.schema}


PART_BYTES = 16 << 20
_BUCKETS_PER_PART = 16  # enough for hashing to fill the parts evenly
_SAMPLE_LINES = 1000

# Each line adds this to its words, so that one pass counts both. No real word starts with a space.
_LINE = " line"
_WORD = "word"  # what all real words are summed under


def frame_corpus(frame: DataFrame, columns: Columns | None, reading: Reading) -> Corpus:
    """Return a corpus that has counts but no lines. Spark starts to work when they are read."""
    if reading.skip_bad_lines:
        raise MtvocabError(
            "skip_bad_lines does not apply to a Spark DataFrame. Remove the bad rows with "
            "frame.where(...) or frame.dropna()."
        )
    refuse_stream(frame)
    fields = frame_fields(frame)
    columns = columns or default_columns(fields, NAME)
    names = list(columns.values())
    if any(map(is_number, names)):  # a number finds its column by way of the name
        refuse_shared_names(frame.columns, NAME)
    texts = [text_column(frame, name) for name in column_names(names, fields, NAME, reading.header)]
    parts = _counted_parts(frame, names, texts, reading)
    return Corpus(NAME, tuple(columns), _NoLines(), counted=parts)


class _NoLines:
    """Stands in for a frame's lines, which stay on the executors, and says so when it is read."""

    def __iter__(self) -> NoReturn:
        raise MtvocabError(
            "This needs the text itself, and only word counts leave a Spark DataFrame. "
            "Pass a sample, such as frame.limit(100_000).toArrow()['de'].to_pylist()."
        )


def _counted_parts(
    frame: DataFrame, names: Sequence[str], texts: Sequence[Column], reading: Reading
) -> Iterator[CountedPart]:
    """Yield each column's number of sentences and first lines, and then the words, part by part."""
    counts = _word_counts(frame, texts).persist()
    try:
        sentences, size = _totals(counts, names)
        head = frame.select(*texts).limit(_SAMPLE_LINES).collect()
        for column, number in sentences.items():
            samples = [row[column] for row in head]
            if reading.checks_text:
                lines = lines_to_judge(pa.array(samples, pa.string()))
                refuse_other_text(lines, column_place(NAME, names[column]))
            yield CountedPart(column, _unpacked(""), number, samples)
        for row in _packed(counts, size).toLocalIterator():
            yield CountedPart(row["column"], _unpacked(row["entries"]), 0, [])
    finally:
        counts.unpersist()


def _word_counts(frame: DataFrame, texts: Sequence[Column]) -> DataFrame:
    """Return a frame of `column`, `word` and `count`. Lines and faults are counted as words."""
    lines = frame.select(sql.posexplode(sql.array(*texts)).alias("column", "text"))
    fault = fault_of(lines["text"])
    words = sql.concat(sql.split("text", f"[{ASCII_WHITESPACE}]+"), sql.array(sql.lit(_LINE)))
    word = sql.explode(sql.when(fault.isNull(), words).otherwise(sql.array(fault)))
    found = lines.select("column", word.alias("word")).where(sql.col("word") != "")
    return found.groupBy("column", "word").count()


def _totals(counts: DataFrame, names: Sequence[str]) -> tuple[dict[int, int], int]:
    """Return each column's number of sentences, and the counts' size in bytes. Faults raise."""
    kind = sql.when(_is_word(), _WORD).otherwise(counts["word"]).alias("kind")
    sums = sql.sum("count").alias("rows"), sql.sum(sql.octet_length(_entry())).alias("size")
    totals = counts.groupBy("column", kind).agg(*sums).collect()
    for total in sorted(totals):
        if total.kind not in (_WORD, _LINE):
            rows = "1 row holds" if total.rows == 1 else f"{total.rows:,} rows hold"
            place = column_place(NAME, names[total.column])
            raise MtvocabError(f"{place}: {rows}{total.kind}")
    with_words = {total.column for total in totals if total.kind == _WORD}
    if blank := [name for column, name in enumerate(names) if column not in with_words]:
        raise MtvocabError(
            f"{column_place(NAME, blank[0])}: has no sentences, so there is no text in it. Check "
            "the column, or leave it out."
        )
    sentences = {total.column: total.rows for total in totals if total.kind == _LINE}
    return sentences, sum(total.size for total in totals)


def _is_word() -> Column:
    """Return a column that is true for real words, and false for the marks of lines and faults."""
    return ~sql.col("word").startswith(" ")


def _entry() -> Column:
    """Return a word with its count as they travel to the driver, such as `Hund 7`."""
    return sql.concat_ws(" ", "word", "count")


def _packed(counts: DataFrame, size: int) -> DataFrame:
    """Pack many entries into each row, because rows are slow to fetch. A partition is one part."""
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
    """Read the words and counts of one packed row.

    >>> words, counts = _unpacked("Hund 7 3 1")
    >>> words.to_pylist(), counts.tolist()
    (['Hund', '3'], [7, 1])
    """
    fields = pc.split_pattern(pa.array([entries] if entries else [], pa.string()), " ").flatten()
    return WordCounts(fields[0::2], fields[1::2].cast(pa.int64()).to_numpy())
