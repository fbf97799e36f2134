"""Runs a `PairEncoder` over a Spark `DataFrame`. The executors need mtvocab, but load no model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from mtvocab.corpus.columns import column_place
from mtvocab.corpus.records import refuse_shared_names
from mtvocab.corpus.spark import NAME, fault_of, refuse_stream, text_column
from mtvocab.errors import MtvocabError
from mtvocab.hf.mapping import Directions, StreamEncoder, directions_of
from mtvocab.hf.pairs import PairEncoder

_FAULT = "_mtvocab_fault"  # a column that holds the message for a bad row
_TRIAL_ROWS = 1000

# Each direction makes a copy of a row, and an Arrow array holds at most 2 GiB. So one step of
# encoding gives at most this many pairs, from at most this many bytes of copies.
_STEP_PAIRS = 100_000
_STEP_BYTES = 1 << 30


def encode_frame(
    frame: DataFrame, encoder: PairEncoder, directions: Directions | None
) -> DataFrame:
    """Return a lazy frame of the encoded rows.

    The first rows are encoded at once, as a trial, which gives the warnings and the early errors.
    """
    refuse_stream(frame)
    refuse_shared_names(frame.columns, NAME)
    if encoder.dropout:
        raise MtvocabError(
            f"{NAME}: dropout needs new pieces in every epoch, but a frame is encoded once. Pass "
            "pair.with_dropout(0), or save the text and encode it as a Dataset where you train."
        )
    if directions is not None:
        schema = frame.limit(0).toArrow().schema
        encoder = replace(encoder, directions=directions_of(directions, encoder.source, schema))
    marked = frame.withColumn(_FAULT, _first_fault(frame, encoder.columns))
    names = marked.columns

    # Spark pickles these three by value, so that an executor imports nothing but the encoder.
    def rows_per_step(table: pa.Table) -> int:
        fitting = _STEP_BYTES * len(table) // max(table.nbytes, 1)
        return max(min(_STEP_PAIRS, fitting) // len(encoder.directions), 1)

    def checked(table: pa.Table) -> pa.Table:
        if faults := pc.drop_null(table[_FAULT]):
            raise MtvocabError(faults[0].as_py())
        return table.drop_columns(_FAULT)

    def encode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            table = checked(pa.Table.from_batches([batch]).rename_columns(names))
            size = rows_per_step(table)
            for start in range(0, len(table), size):
                encoded = encoder.encode(table.slice(start, size), NAME, None)
                yield from encoder.finished(encoded).to_batches()

    head = checked(marked.limit(_TRIAL_ROWS).toArrow())
    head = head.slice(0, rows_per_step(head))
    trial = StreamEncoder(encoder, NAME)(head, [0, len(head) - 1])
    numbered = marked.toDF(*map(str, range(len(names))))  # mapInArrow misreads a dot in a name
    return numbered.mapInArrow(encode, _spark_schema(trial.schema, frame, head.schema))


def _first_fault(frame: DataFrame, columns: Iterable[str]) -> Column:
    """Return a column with the message for each row's first fault, or null if it has none."""
    faults = {column_place(NAME, name): fault_of(text_column(frame, name)) for name in columns}
    messages = (sql.concat(sql.lit(f"{place}: a row holds"), f) for place, f in faults.items())
    return sql.coalesce(*messages)


def _spark_schema(encoded: pa.Schema, frame: DataFrame, before: pa.Schema) -> StructType:
    """Return Spark's schema for the `encoded` rows of `frame`, whose Arrow schema was `before`.

    A column that passes through keeps its Spark type, of which Arrow knows only a part.
    """
    return StructType(
        [
            frame.schema[field.name]
            if field.name in before.names and field.type == before.field(field.name).type
            else StructField(field.name, from_arrow_type(field.type))
            for field in encoded
        ]
    )
