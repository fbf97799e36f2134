"""Run a `PairEncoder` over a Spark `DataFrame`. The executors need mtvocab, and load no models."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from mtvocab.corpus.columns import column_place
from mtvocab.corpus.spark.frames import NAME, fault_of, refuse_stream, text_column
from mtvocab.errors import MtvocabError
from mtvocab.hf.directions import Directions, directions_of
from mtvocab.hf.mapping import StreamEncoder
from mtvocab.hf.pairs import PairEncoder

_FAULT = "_mtvocab_fault"
_TRIAL_ROWS = 1000


def encode_frame(
    frame: DataFrame, encoder: PairEncoder, directions: Directions | None
) -> DataFrame:
    """The frame is lazy, so a trial on its first rows is where warnings and errors come from."""
    refuse_stream(frame)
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

    # Spark pickles these two by value, so that an executor imports nothing but the encoder.
    def checked(table: pa.Table) -> pa.Table:
        if faults := pc.drop_null(table[_FAULT]):
            raise MtvocabError(faults[0].as_py())
        return table.drop_columns(_FAULT)

    def encode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            table = checked(pa.Table.from_batches([batch]).rename_columns(names))
            yield from encoder.finished(encoder.encode(table, NAME, None)).to_batches()

    head = checked(marked.limit(_TRIAL_ROWS).toArrow())
    trial = StreamEncoder(encoder, NAME)(head, [0, len(head) - 1])
    numbered = marked.toDF(*map(str, range(len(names))))  # mapInArrow misreads a dot in a name
    return numbered.mapInArrow(encode, _schema(trial.schema, frame, head.schema))


def _first_fault(frame: DataFrame, columns: Iterable[str]) -> Column:
    """Return a column with the message for each row's first fault, or null if it has none."""
    faults = {column_place(NAME, name): fault_of(text_column(frame, name)) for name in columns}
    messages = (sql.concat(sql.lit(f"{place}: a row holds"), f) for place, f in faults.items())
    return sql.coalesce(*messages)


def _schema(encoded: pa.Schema, frame: DataFrame, before: pa.Schema) -> StructType:
    """A column that passes through keeps its type, of which Arrow knows only a part."""
    return StructType(
        [
            frame.schema[field.name]
            if field.name in before.names and field.type == before.field(field.name).type
            else StructField(field.name, from_arrow_type(field.type))
            for field in encoded
        ]
    )
