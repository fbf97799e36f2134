"""Picks the reader for a local table, by its format, and makes a corpus of the chosen columns."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mtvocab._support.files import STDIN, format_of, name_of, open_bytes, require_file, text_size
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.columns import Columns, is_number
from mtvocab.corpus.corpora import (
    DEFAULT_READING,
    UNNAMED,
    Block,
    Corpus,
    Format,
    Reading,
    row_blocks,
    table_corpus,
    text_file,
)
from mtvocab.corpus.delimited import delimited_blocks
from mtvocab.corpus.json_records import json_blocks
from mtvocab.corpus.kinds import columns_in
from mtvocab.corpus.records import parquet_batches, table_blocks
from mtvocab.corpus.tmx import tmx_rows
from mtvocab.errors import UsageError, warn

FORMATS: dict[str, Format] = {
    ".tsv": "tsv",
    ".csv": "csv",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
    ".tmx": "tmx",
    ".parquet": "parquet",
}

_START_BYTES = 64 << 10  # that are searched for tabs


def table_format(path: Path) -> Format | None:
    """Return the format that a file's ending names, if it is that of a table."""
    return FORMATS.get(format_of(path))


def table_file(path: Path, columns: Columns, reading: Reading = DEFAULT_READING) -> Corpus:
    """Return the corpus of the chosen columns of one file."""
    require_file(path)
    name, wanted = name_of(path), list(columns.values())
    kind = reading.format or table_format(path) or _format_without_ending(path, wanted, reading)

    def blocks() -> Iterator[Block]:
        bad = BadLines(skip=reading.skip_bad_lines)
        if kind == "parquet":
            yield from table_blocks(parquet_batches(path), wanted, name, bad)
        elif kind == "tmx":
            yield from row_blocks(tmx_rows(path, wanted, bad), wanted)
        elif kind in ("json", "jsonl"):
            yield from json_blocks(path, wanted, bad)
        else:
            yield from delimited_blocks(path, wanted, reading, bad, is_csv=kind == "csv")
        bad.report(name)

    size = None if kind == "parquet" else text_size(path)
    return table_corpus(name, columns, blocks(), size)


def table_or_text_file(path: Path, columns: Columns, reading: Reading = DEFAULT_READING) -> Corpus:
    """Read the columns of a file if it is a table, and else all of it as text, with a warning."""
    require_file(path)
    if reading.format or table_format(path) or not path.is_file() or _has_tabs(path):
        return table_file(path, columns, reading)
    warn(
        f"{path}: has no columns, so it is read as plain text. If it is a table, give it the "
        "ending of its format, such as .csv, or pass --format."
    )
    language = next(iter(columns)) if len(columns) == 1 else UNNAMED
    return text_file(path, language, reading)


def _format_without_ending(path: Path, columns: Sequence[str], reading: Reading) -> Format:
    """Choose between TSV and JSON for a table whose name does not give its format."""
    if reading.pairs or all(map(is_number, columns)) or (path.is_file() and _has_tabs(path)):
        return "tsv"
    if path == STDIN or path.is_file():
        return "json"
    raise UsageError(
        f"{path}: a pipe's name does not say what it holds. Name the format with --format "
        "(jsonl, json, csv, tsv or tmx), or save it as a file with that ending."
    )


def _has_tabs(path: Path) -> bool:
    """Tell whether most of the first lines have tabs, and the file does not start like JSON."""
    with open_bytes(path) as stream:
        start = stream.read(_START_BYTES).decode("utf-8-sig", errors="replace")
    sample = [line.strip() for line in start.split("\n") if line.strip()]
    return bool(columns_in(sample)) and not re.match(r'[\[{\s]+"', start)
