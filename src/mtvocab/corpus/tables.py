"""A local file as a corpus: the chosen columns of a table in any format, or plain text."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mtvocab._support.files import STDIN, format_of, name_of, open_bytes, require_file, text_size
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.columns import Columns, is_number
from mtvocab.corpus.corpora import (
    STRICT,
    UNNAMED,
    Block,
    Corpus,
    Format,
    Reading,
    looked_at,
    row_blocks,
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


def table_format(path: Path) -> Format | None:
    return FORMATS.get(format_of(path))


def table_file(path: Path, columns: Columns, reading: Reading = STRICT) -> Corpus:
    """Aligned languages, from the columns of one file."""
    require_file(path)
    name, wanted = name_of(path), list(columns.values())
    kind = reading.format or table_format(path) or _unnamed_format(path, wanted, reading)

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
    return Corpus(name, tuple(columns), looked_at(blocks(), name, wanted), size)


def language_file(path: Path, columns: Columns, reading: Reading = STRICT) -> Corpus:
    """A file given as text, with columns: it is read as a table if it is one."""
    require_file(path)
    if reading.format or table_format(path) or not path.is_file() or _has_tabs(path):
        return table_file(path, columns, reading)
    warn(f"{path}: has no columns, so it is read as plain text. For a table, name its format.")
    language = next(iter(columns)) if len(columns) == 1 else UNNAMED
    return text_file(path, language, reading)


def _unnamed_format(path: Path, columns: Sequence[str], reading: Reading) -> Format:
    if reading.pairs or all(map(is_number, columns)) or (path.is_file() and _has_tabs(path)):
        return "tsv"
    if path == STDIN or path.is_file():
        return "json"
    raise UsageError(
        f"{path}: a pipe's name does not say what it holds. Name the format with --format "
        "(jsonl, json, csv, tsv or tmx), or save it as a file with that ending."
    )


def _has_tabs(path: Path) -> bool:
    with open_bytes(path) as stream:
        start = stream.read(1 << 16).decode("utf-8-sig", errors="replace")
    sample = [line.strip() for line in start.split("\n") if line.strip()]
    return bool(columns_in(sample)) and not re.match(r'[\[{\s]+"', start)
