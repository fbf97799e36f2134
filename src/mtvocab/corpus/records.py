"""Takes text out of the columns of Arrow tables, of Parquet files and of Python records.

Local files are read without `datasets`, which takes seconds to import, gives no line numbers, and
reads a CSV sentence such as "None" or "NA" as a missing value.
"""

import functools
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mtvocab._support.files import refuse_lfs_pointer, require_file
from mtvocab.corpus.columns import (
    Columns,
    TwoReadings,
    are_positions,
    column_place,
    index_of,
    is_number,
    matching,
    refuse_two_readings,
)
from mtvocab.corpus.corpora import Block, as_lines, not_text, row_blocks, text_fault
from mtvocab.corpus.lines import BadLines
from mtvocab.errors import MtvocabError, quote, suggest

NESTED = "translation"  # the column in which Hugging Face's datasets have a field for each language

Fields = Mapping[str, Iterable[str]]  # each top-level column, with the names of the fields in it


def is_dataset(value: object) -> bool:
    """Tell whether `value` is a `Dataset` or an `IterableDataset`, without importing either."""
    datasets = sys.modules.get("datasets")  # nobody holds a Dataset without having imported it
    return datasets is not None and isinstance(value, datasets.Dataset | datasets.IterableDataset)


def default_columns(fields: Fields, place: str) -> Columns:
    """Return the columns to read if none are given: those of `translation`, or the only one."""
    names = list(fields.get(NESTED) or fields)
    if len(names) != 1 and not fields.get(NESTED):
        raise MtvocabError(f"{place}: say which of {names} hold the text, with columns=[...].")
    return {name: name for name in names}


def column_names(
    columns: Sequence[str], fields: Fields, place: str, header: bool | None = None
) -> list[str]:
    """Return what the table calls each of `columns`, which are positions, names or languages.

    With `header`, numbers are positions even if columns have such names.

    >>> column_names(["3", "German"], {"id": [], "translation": ["de", "en"]}, "data")
    ['translation.en', 'de']
    """
    leaves, names = [".".join(leaf) for leaf in _leaves(fields)], [*fields, *fields.get(NESTED, ())]
    if not header:
        refuse_two_readings(columns, leaves, place)

    def name_of(column: str) -> str:
        if is_number(column) and are_positions(columns, len(leaves)):
            return leaves[int(column) - 1]
        found = matching(column, dict.fromkeys(names), columns)
        return found[0] if len(found) == 1 else column

    return list(map(name_of, columns))


def refuse_shared_names(names: Iterable[str], place: str) -> None:
    """Refuse columns of which several have the same name, as they can after a join."""
    for name, count in Counter(names).items():
        if count > 1:
            raise MtvocabError(f"{place}: {count} columns are named {name!r}. Rename all but one.")


def _leaves(fields: Fields) -> list[tuple[str, ...]]:
    """Return the path of each column that has a number: a nested field, or a flat column."""
    leaves: list[tuple[str, ...]] = []
    for top, inner in fields.items():
        leaves += [(top, name) for name in inner] if inner else [(top,)]
    return leaves


def locate(column: str, fields: Fields, place: str) -> tuple[str, ...]:
    """Return the path to a column: its top-level name, and then its inner name if it is nested.

    >>> fields = {"id": [], "translation": ["de", "en"]}
    >>> locate("de", fields, "data"), locate("3", fields, "data")
    (('translation', 'de'), ('translation', 'en'))
    """
    paths: dict[str, tuple[str, ...]] = {name: (NESTED, name) for name in fields.get(NESTED, ())}
    paths |= {f"{top}.{name}": (top, name) for top, inner in fields.items() for name in inner}
    paths |= {top: (top,) for top in fields}
    path = paths.get(column)
    if path is None and is_number(column):
        leaves = _leaves(fields)
        path = leaves[index_of(column, [".".join(leaf) for leaf in leaves], place)]
    for top in fields if path is None else path[:1]:
        if set(fields[top]) == {"language", "translation"}:
            raise MtvocabError(
                f"{place}: {top!r} is a TranslationVariableLanguages column, in which a row can "
                "have several texts in a language, or none. Make a column for each language first: "
                f"dataset.map(lambda row: dict(zip(row[{top!r}]['language'], "
                f"row[{top!r}]['translation']))), after a filter for the rows that have them all."
            )
    if path is None:
        raise MtvocabError(
            f"{place}: there is no column {column!r} among {quote(list(fields), 200)}. "
            + suggest(column, paths)
        )
    return path


def fields_of(schema: pa.Schema) -> dict[str, list[str]]:
    """Return the `Fields` of an Arrow table."""
    return {
        field.name: [inner.name for inner in field.type] if pa.types.is_struct(field.type) else []
        for field in schema
    }


def record_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `Fields` of one Python record."""
    return {name: value if isinstance(value, dict) else () for name, value in record.items()}


def pick(
    table: pa.Table | pa.RecordBatch, column: str, place: str, done: int | None = 0
) -> pa.Array:
    """Return one column of an Arrow table as lines. `done` rows came before the table."""
    return as_lines(column_values(table, column, place), column_place(place, column), done)


def column_values(table: pa.Table | pa.RecordBatch, column: str, place: str) -> Any:
    """Return one column of an Arrow table, whatever it holds."""
    top, *inner = locate(column, fields_of(table.schema), place)
    refuse_shared_names((name for name in table.schema.names if name == top), place)
    return pc.struct_field(table[top], inner) if inner else table[top]


def table_blocks(
    tables: Iterable[Any], columns: Sequence[str], place: str, bad: BadLines, header: bool | None
) -> Iterator[Block]:
    """Yield the chosen columns of Arrow tables. A row with a null in one of them is a bad line."""
    names = [column_place(place, column) for column in columns]
    found: list[str] = []
    done = 0
    for table in tables:
        if any(map(is_number, columns)):  # a number finds its column by way of the name
            refuse_shared_names(table.schema.names, place)
        found = found or column_names(columns, fields_of(table.schema), place, header)
        block = [column_values(table, column, place) for column in found]
        if any(values.null_count for values in block):
            nulls = functools.reduce(pc.or_, (values.is_null() for values in block))
            row = pc.index(nulls, True).as_py()
            name = next(n for n, v in zip(names, block, strict=True) if not v[row].is_valid)
            line = done + row + 1
            bad.found(line, not_text(name, line, None), pc.sum(nulls).as_py())
            block = [_filterable(values).filter(pc.invert(nulls)) for values in block]
        yield tuple(as_lines(v, name, done) for name, v in zip(names, block, strict=True))
        done += len(table)


def _filterable(values: Any) -> Any:
    """Return the values in a type that Arrow can filter, which string views are not."""
    return values.cast(pa.string()) if values.type == pa.string_view() else values


def parquet_batches(path: Path, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Stream a Parquet file, or only those of `columns` that it has."""
    require_file(path)
    if not path.is_file():
        raise MtvocabError(f"{path}: Parquet cannot be read from a pipe. Save it to a file first.")
    refuse_lfs_pointer(path)
    try:
        yield from pq.ParquetFile(path).iter_batches(columns=columns)
    except (pa.ArrowException, OSError) as error:
        raise MtvocabError(
            f"{path}: not a readable Parquet file ({error}). Write or copy it again."
        ) from None


class RecordReader:
    """Takes the chosen columns out of Python dicts, or out of lists of strings by number."""

    def __init__(
        self, name: str, columns: Sequence[str], bad: BadLines, header: bool | None
    ) -> None:
        self.name, self.columns, self._bad, self._header = name, list(columns), bad, header
        self.paths: list[tuple[str, ...]] = []  # where the last good record had them

    @staticmethod
    def is_list_of_text(record: object) -> bool:
        return isinstance(record, list) and any(isinstance(value, str) for value in record)

    def blocks(self, records: Iterable[tuple[int, int | None, Any]]) -> Iterator[Block]:
        """Yield the columns of `records`, each given as (row number, line in its file, record)."""

        def rows() -> Iterator[tuple[str, ...]]:
            for row, line, record in records:
                try:
                    yield self._texts(record, row, line)
                except TwoReadings:
                    raise
                except MtvocabError as error:
                    self._bad.found(row, error)

        return row_blocks(rows(), [column_place(self.name, column) for column in self.columns])

    def _texts(self, record: Any, row: int, line: int | None) -> tuple[str, ...]:
        """Return one record's text in each column, or raise what is wrong with the record."""
        place = f"{self.name}:{line}" if line else self.name
        if self.is_list_of_text(record):
            record = {str(number): value for number, value in enumerate(record, 1)}
        if not isinstance(record, dict):
            raise MtvocabError(f"{place}: {quote(record)} is not a JSON object with columns.")
        fields = record_fields(record)
        # A number means the column that it finds in the first record: keys can come in any order.
        columns = self.columns
        if not self.paths:
            columns = column_names(columns, fields, place, self._header)
        paths = [locate(column, fields, place) for column in columns]
        texts = tuple(record[top][inner[0]] if inner else record[top] for top, *inner in paths)
        for column, text in zip(self.columns, texts, strict=True):
            where = self.name if line == row else place
            if fault := text_fault(column_place(where, column), row, text):
                raise fault
        self.columns, self.paths = columns, paths
        return texts


def is_frame(value: object) -> bool:
    """Tell whether `value` is a Spark `DataFrame`, without importing Spark."""
    sql = sys.modules.get("pyspark.sql")  # nobody holds a DataFrame without having imported it
    return sql is not None and isinstance(value, sql.DataFrame)
