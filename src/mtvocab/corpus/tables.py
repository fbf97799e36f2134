"""Picks the reader for a local table, by its format, and makes a corpus of the chosen columns."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mtvocab._support.files import STDIN, name_of, refuse_lfs_pointer, require_file, text_size
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.columns import Columns, is_number
from mtvocab.corpus.corpora import Block, Corpus, Format, Reading, row_blocks, table_corpus
from mtvocab.corpus.delimited import delimited_blocks
from mtvocab.corpus.json_records import json_blocks
from mtvocab.corpus.kinds import tabbed_fields
from mtvocab.corpus.records import parquet_batches, table_blocks
from mtvocab.corpus.tmx import tmx_rows
from mtvocab.errors import UsageError, option


def table_file(path: Path, columns: Columns, reading: Reading) -> Corpus:
    """Return the corpus of the chosen columns of one file."""
    require_file(path)
    refuse_lfs_pointer(path)
    name, wanted = name_of(path), list(columns.values())
    kind = reading.table_format(path) or _format_without_ending(path, wanted, reading)

    def blocks() -> Iterator[Block]:
        bad = BadLines(skip=reading.skip_bad_lines)
        if kind == "parquet":
            yield from table_blocks(parquet_batches(path), wanted, name, bad, reading.header)
        elif kind == "tmx":
            yield from row_blocks(tmx_rows(path, wanted, bad), wanted)
        elif kind in ("json", "jsonl"):
            yield from json_blocks(path, wanted, bad, reading.header)
        else:
            yield from delimited_blocks(path, wanted, reading, bad, is_csv=kind == "csv")
        bad.report(name)

    size = None if kind == "parquet" else text_size(path)
    return table_corpus(name, columns, blocks(), reading, size)


def _format_without_ending(path: Path, columns: Sequence[str], reading: Reading) -> Format:
    """Choose between TSV and JSON for a table whose name does not give its format."""
    if reading.pairs or all(map(is_number, columns)) or tabbed_fields(path):
        return "tsv"
    if path == STDIN or path.is_file():
        return "json"
    raise UsageError(
        f"{path}: a pipe's name does not say what it holds. Name the format, as in "
        f"{option('format', 'jsonl')}, or save it as a file with that ending."
    )
