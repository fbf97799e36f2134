"""Finds the columns of a Spark frame that hold text, and says what is wrong with their rows."""

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import StringType

from mtvocab.corpus.columns import column_place
from mtvocab.corpus.lines import MAX_LINE_BYTES
from mtvocab.corpus.records import locate
from mtvocab.errors import MtvocabError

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
