"""The columns of a frame that hold text, and what can be wrong with their rows."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import StringType

from mtvocab.corpus.lines import MAX_LINE_BYTES
from mtvocab.corpus.records import NESTED, locate
from mtvocab.errors import MtvocabError

NAME = "DataFrame"

# Each follows "2 rows hold". The space in front also keeps it apart from any word.
_NULL = " a null, not a sentence. Drop such rows with frame.dropna(subset=[...]), or fill them."
_NOT_UTF8 = " text that is not UTF-8. Convert the files, or filter by is_valid_utf8."
_TOO_LONG = f" a line over the limit of {MAX_LINE_BYTES >> 20} MiB. Split it into sentences."


def place_of(column: str) -> str:
    return f"{NAME}, column {column!r}"


def require_batch(frame: DataFrame) -> None:
    if frame.isStreaming:
        raise MtvocabError(
            f"{NAME}: a stream has no end. Read the text with spark.read, or use foreachBatch."
        )


def default_columns(frame: DataFrame) -> list[str]:
    """The languages of its `translation` column, or its only column."""
    if languages := _fields(frame).get(NESTED):
        return languages
    if len(frame.columns) != 1:
        raise MtvocabError(
            f"{NAME}: say which of {frame.columns} hold the text, with columns=[...]."
        )
    return frame.columns


def text_column(frame: DataFrame, name: str) -> Column:
    """A column of strings that compare byte by byte, whatever its collation."""
    path = locate(name, _fields(frame), NAME)
    column = frame[".".join(map(_quoted, path))]
    if not isinstance(kind := frame.select(column).schema[0].dataType, StringType):
        raise MtvocabError(
            f"{place_of(name)}: holds {kind.simpleString()}, not sentences. "
            "Name a column of strings, or cast it."
        )
    return column.cast(StringType())


def _quoted(name: str) -> str:
    """A name that Spark takes literally, dots and all."""
    return "`" + name.replace("`", "``") + "`"


def fault_of(text: Column) -> Column:
    """What the row holds in place of a sentence, or null if all is well."""
    return (
        sql.when(text.isNull(), _NULL)
        .when(sql.octet_length(text) > MAX_LINE_BYTES, _TOO_LONG)
        .when(~sql.is_valid_utf8(text), _NOT_UTF8)
    )


def _fields(frame: DataFrame) -> dict[str, list[str]]:
    return {field.name: getattr(field.dataType, "names", []) for field in frame.schema}
