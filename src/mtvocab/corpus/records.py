"""Text in the named columns of Arrow tables, of Parquet files and of Python records.

Local files are read without `datasets`, which takes seconds to import, gives no line numbers, and
reads a CSV sentence such as "None" or "NA" as a missing value.
"""

import functools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mtvocab._support.files import LFS_POINTER, is_lfs_pointer, require_file
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.columns import index_of, is_number
from mtvocab.corpus.corpora import Block, checked, gathered, not_text, row_blocks, text_fault
from mtvocab.errors import MtvocabError, quote, suggest

NESTED = "translation"


def is_dataset(value: object) -> bool:
    datasets = sys.modules.get("datasets")  # nobody holds a Dataset without having imported it
    return datasets is not None and isinstance(value, datasets.Dataset | datasets.IterableDataset)


def locate(column: str, fields: Mapping[str, Iterable[str]], place: str) -> tuple[str, ...]:
    """The path to a column, given each top-level field with the fields inside it.

    >>> fields = {"id": [], "translation": ["de", "en"]}
    >>> locate("de", fields, "data"), locate("3", fields, "data")
    (('translation', 'de'), ('translation', 'en'))
    """
    paths: dict[str, tuple[str, ...]] = {name: (NESTED, name) for name in fields.get(NESTED, ())}
    paths |= {f"{top}.{name}": (top, name) for top, inner in fields.items() for name in inner}
    paths |= {top: (top,) for top in fields}
    path = paths.get(column)
    if path is None and is_number(column):
        leaves: list[tuple[str, ...]] = []
        for top, inner in fields.items():
            leaves += [(top, name) for name in inner] if inner else [(top,)]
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
    return {
        field.name: [inner.name for inner in field.type] if pa.types.is_struct(field.type) else []
        for field in schema
    }


def record_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value if isinstance(value, dict) else () for name, value in record.items()}


def pick(
    table: pa.Table | pa.RecordBatch, column: str, place: str, done: int | None = 0
) -> pa.Array:
    """One column of text from an Arrow table. `done` rows came before it, if rows have numbers."""
    return checked(_values(table, column, place), f"{place}, column {column!r}", done)


def _values(table: pa.Table | pa.RecordBatch, column: str, place: str) -> Any:
    top, *inner = locate(column, fields_of(table.schema), place)
    return pc.struct_field(table[top], inner) if inner else table[top]


def table_blocks(
    tables: Iterable[Any], columns: Sequence[str], place: str, bad: BadLines
) -> Iterator[Block]:
    """A row with a null in one of `columns` is a bad line."""
    names = [f"{place}, column {column!r}" for column in columns]

    def blocks() -> Iterator[Block]:
        done = 0
        for table in tables:
            block = [_values(table, column, place) for column in columns]
            if any(values.null_count for values in block):
                nulls = functools.reduce(pc.or_, (values.is_null() for values in block))
                row = pc.index(nulls, True).as_py()
                name = next(n for n, v in zip(names, block, strict=True) if not v[row].is_valid)
                line = done + row + 1
                bad.found(line, not_text(name, line, None), pc.sum(nulls).as_py())
                block = [_filterable(values).filter(pc.invert(nulls)) for values in block]
            yield tuple(checked(v, name, done) for name, v in zip(names, block, strict=True))
            done += len(table)

    return gathered(blocks())


def _filterable(values: Any) -> Any:
    return values.cast(pa.string()) if values.type == pa.string_view() else values


def parquet_batches(path: Path, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    require_file(path)
    if not path.is_file():
        raise MtvocabError(f"{path}: Parquet cannot be read from a pipe. Save it to a file first.")
    if is_lfs_pointer(path):
        raise MtvocabError(f"{path}: {LFS_POINTER}")
    try:
        yield from pq.ParquetFile(path).iter_batches(columns=columns)
    except (pa.ArrowException, OSError) as error:
        raise MtvocabError(
            f"{path}: not a readable Parquet file ({error}). Write or copy it again."
        ) from None


class RecordReader:
    """Takes the columns out of dicts. A list of strings has numbered columns."""

    def __init__(self, name: str, columns: Sequence[str], bad: BadLines) -> None:
        self.name, self.columns, self._bad = name, list(columns), bad
        self.paths: list[tuple[str, ...]] = []  # where the last good record had them

    @staticmethod
    def is_list_of_text(record: object) -> bool:
        return isinstance(record, list) and any(isinstance(value, str) for value in record)

    def blocks(self, records: Iterable[tuple[int, int | None, Any]]) -> Iterator[Block]:
        """Each record comes after its row number, and its line if it is from a file."""

        def rows() -> Iterator[tuple[str, ...]]:
            for row, line, record in records:
                try:
                    yield self._texts(record, row, line)
                except MtvocabError as error:
                    self._bad.found(row, error)

        return row_blocks(rows(), [f"{self.name}, column {name!r}" for name in self.columns])

    def _texts(self, record: Any, row: int, line: int | None) -> tuple[str, ...]:
        place = f"{self.name}:{line}" if line else self.name
        if self.is_list_of_text(record):
            record = {str(number): value for number, value in enumerate(record, 1)}
        if not isinstance(record, dict):
            raise MtvocabError(f"{place}: {quote(record)} is not a JSON object with columns.")
        fields = record_fields(record)
        paths = [locate(column, fields, place) for column in self.columns]
        texts = tuple(record[top][inner[0]] if inner else record[top] for top, *inner in paths)
        for column, text in zip(self.columns, texts, strict=True):
            where = self.name if line == row else place
            if fault := text_fault(f"{where}, column {column!r}", row, text):
                raise fault
        if not self.paths:
            # A number means the column that it finds first: keys can come in any order.
            named = zip(self.columns, paths, strict=True)
            self.columns = [".".join(path) if is_number(c) else c for c, path in named]
        self.paths = paths
        return texts
