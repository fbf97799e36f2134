"""Text in named columns: `datasets` objects, Hub names, JSON Lines, CSV and Parquet.

Local files are read without `datasets`, which takes seconds to import, gives no line numbers, and
reads a CSV sentence such as "None" or "NA" as a missing value.
"""

import csv
import itertools
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mtvocab._support.files import format_of, require_file, text_size
from mtvocab.corpus.corpora import (
    Block,
    Corpus,
    checked,
    gathered,
    not_text,
    row_blocks,
    tab_separated,
)
from mtvocab.corpus.lines import MAX_LINE_BYTES, read_lines
from mtvocab.errors import MtvocabError, quote, suggest

RECORD_FORMATS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")
NESTED = "translation"

Columns = Mapping[str, str]  # language to column


def is_dataset(value: object) -> bool:
    datasets = sys.modules.get("datasets")  # nobody holds a Dataset without having imported it
    return datasets is not None and isinstance(value, datasets.Dataset | datasets.IterableDataset)


def locate(column: str, fields: Mapping[str, Iterable[str]], place: str) -> tuple[str, ...]:
    """The path to a column, given each top-level field with the fields inside it.

    >>> locate("de", {"id": [], "translation": ["de", "en"]}, "data")
    ('translation', 'de')
    """
    paths: dict[str, tuple[str, ...]] = {name: (NESTED, name) for name in fields.get(NESTED, ())}
    paths |= {f"{top}.{name}": (top, name) for top, inner in fields.items() for name in inner}
    paths |= {top: (top,) for top in fields}
    if column not in paths:
        raise MtvocabError(
            f"{place}: there is no column {column!r} among {quote(list(fields), 200)}. "
            + suggest(column, paths)
        )
    return paths[column]


def fields_of(schema: pa.Schema) -> dict[str, list[str]]:
    return {
        field.name: [inner.name for inner in field.type] if pa.types.is_struct(field.type) else []
        for field in schema
    }


def pick(table: pa.Table | pa.RecordBatch, column: str, place: str, done: int = 0) -> pa.Array:
    """One column of text from an Arrow table. `done` rows came before this table."""
    top, *inner = locate(column, fields_of(table.schema), place)
    values = pc.struct_field(table[top], inner) if inner else table[top]
    return checked(values, f"{place}, column {column!r}", done)


def _table_blocks(tables: Iterable[Any], columns: Columns, place: str) -> Iterator[Block]:
    done = 0
    for table in tables:
        yield tuple(pick(table, column, place, done) for column in columns.values())
        done += len(table)


def dataset_corpus(dataset: Any, columns: Columns | None, name: str = "dataset") -> Corpus:
    """A `Dataset` or `IterableDataset`. Without `columns`: its languages, or its only column."""
    tables = iter(dataset.with_format("arrow").iter(batch_size=4096))
    head = list(itertools.islice(tables, 1))
    if columns is None:
        fields = fields_of(head[0].schema) if head else {"text": []}
        names = fields.get(NESTED) or list(fields)
        if len(names) > 1 and not fields.get(NESTED):
            raise MtvocabError(f"{name}: say which of {names} hold the text, with columns=[...].")
        columns = {column: column for column in names}
    blocks = _table_blocks(itertools.chain(head, tables), columns, name)
    return Corpus(name, tuple(columns), gathered(blocks))


def named_dataset(name: str, columns: Columns, *, config: str | None, split: str) -> Corpus:
    """A dataset on the Hub or in a local folder, streamed."""
    import datasets

    def blocks() -> Iterator[Block]:
        try:
            if any(Path(name, mark).is_file() for mark in ("state.json", "dataset_dict.json")):
                dataset = datasets.load_from_disk(name)
                dataset = dataset[split] if isinstance(dataset, dict) else dataset
            else:
                dataset = datasets.load_dataset(name, config, split=split, streaming=True)
            yield from dataset_corpus(dataset, columns, name).blocks
        except MtvocabError:
            raise
        except Exception as error:  # the Hub client and the builders share no base class
            raise MtvocabError(
                f"{name}: cannot be read as a dataset ({type(error).__name__}: {error}). Check the "
                f"name, its config and its split, or give a file: {', '.join(RECORD_FORMATS)}."
            ) from error

    return Corpus(name, tuple(columns), blocks())


def record_file(path: Path, columns: Columns) -> Corpus:
    """A local JSON Lines, CSV, TSV or Parquet file. CSV and TSV start with a header row."""
    require_file(path)
    kind, wanted = format_of(path), list(columns.values())
    if kind == ".parquet":
        blocks = gathered(_table_blocks(parquet_batches(path), columns, str(path)))
        return Corpus(str(path), tuple(columns), blocks)
    rows = _csv_rows(path, wanted) if kind in (".csv", ".tsv") else _json_rows(path, wanted)
    names = tuple(f"{path}, column {column!r}" for column in wanted)
    return Corpus(str(path), tuple(columns), row_blocks(rows, names), text_size(path))


def parquet_batches(path: Path) -> Iterator[pa.RecordBatch]:
    require_file(path)
    try:
        yield from pq.ParquetFile(path).iter_batches()
    except (pa.ArrowException, OSError) as error:
        raise MtvocabError(
            f"{path}: not a readable Parquet file ({error}). Write or copy it again."
        ) from None


def _json_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[object, ...]]:
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        place = f"{path}:{number}"
        try:
            record = json.loads(line)
            fields = {k: v if isinstance(v, dict) else () for k, v in record.items()}
        except (ValueError, AttributeError, RecursionError):
            raise MtvocabError(
                f"{place}: {quote(line)} is not a JSON object. JSON Lines has one object a line."
            ) from None
        row = []
        for column in columns:
            top, *inner = locate(column, fields, place)
            value = record[top][inner[0]] if inner else record[top]
            if not isinstance(value, str):
                raise not_text(f"{path}, column {column!r}", number, value)
            row.append(value)
        yield tuple(row)


def _csv_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[object, ...]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    if format_of(path) == ".tsv":
        lines = (line for block in tab_separated(path) for line in block.to_pylist())
        reader = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    else:
        reader = csv.reader((line + "\n" for line in read_lines(path)), strict=True)
    remedy = (
        f"Put {reader.dialect.delimiter!r} between fields and a header row first; "
        'in CSV, put "..." around a field with a comma or a quote.'
    )
    rows = (row for row in reader if any(map(str.strip, row)))
    try:
        header = [name.strip() for name in next(rows, [])]
        for column in columns:
            if header.count(column) != 1:
                raise MtvocabError(
                    f"{path}:{reader.line_num or 1}: the header {quote(header, 200)} must name "
                    f"the column {column!r} once. {remedy}"
                )
        indices = [header.index(column) for column in columns]
        for row in rows:
            if len(row) != len(header):
                raise MtvocabError(
                    f"{path}:{reader.line_num}: {quote(row)} has {len(row)} fields, but the "
                    f"header has {len(header)}. {remedy}"
                )
            yield tuple(row[index] for index in indices)
    except csv.Error as error:
        raise MtvocabError(f"{path}:{reader.line_num}: not valid CSV ({error}). {remedy}") from None
