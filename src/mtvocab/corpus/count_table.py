"""Word counts as a Parquet table with the columns `word` and `count`, whoever wrote it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mtvocab._support.arrays import Counts, WordCounts, split_words
from mtvocab._support.atomic import replacing
from mtvocab.corpus.records import locate, parquet_batches, pick
from mtvocab.errors import MtvocabError, quote

MAX_COUNT = 10**13  # so that weighted sums stay within 64 bits

_SCHEMA = pa.schema({"word": pa.string(), "count": pa.int64()})


def write_counts(parts: Iterable[WordCounts], path: Path) -> None:
    with replacing(path) as scratch, pq.ParquetWriter(scratch, _SCHEMA) as writer:
        for part in parts:
            writer.write_table(pa.table(list(part), _SCHEMA).sort_by("word"))


def read_counts(path: Path) -> Iterator[WordCounts]:
    """Stream a table. Rows may repeat a word, hold several, or be empty: each word is counted."""
    done = 0
    for batch in parquet_batches(path):
        entries = split_words(pick(batch, "word", str(path), done))
        counts = np.repeat(_counts(batch, path, done), entries.value_lengths().to_numpy())
        words = entries.flatten()
        yield WordCounts(words, counts).where(
            (counts > 0) & (pc.binary_length(words).to_numpy() > 0)
        )
        done += len(batch)


def _counts(batch: pa.RecordBatch, path: Path, done: int) -> Counts:
    locate("count", dict.fromkeys(batch.schema.names, ()), str(path))
    column = batch["count"]
    # A SUM comes out of DuckDB as a double, and out of Spark as a decimal.
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    if any(test(column.type) for test in numeric):
        values = column.cast(pa.float64(), safe=False).fill_null(-1).to_numpy()
    else:
        values = np.full(len(column), -1.0)
    valid = (values >= 0) & (values <= MAX_COUNT) & (values == np.floor(values))
    if not valid.all():
        row = int(valid.argmin())
        raise MtvocabError(
            f"{path}, row {done + row + 1}: the count {quote(column[row].as_py())} is not a whole "
            f"number from 0 to {MAX_COUNT:,}. Write the column `count` as integers."
        )
    return values.astype(np.int64)
