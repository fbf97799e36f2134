"""Aligned text files, or one table, as a `Dataset`."""

import contextlib
import hashlib
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa

from mtvocab._support.atomic import replacing, write_file
from mtvocab._support.files import STDIN, format_of, open_bytes, read_json
from mtvocab.corpus.columns import PAIR, GivenColumns, as_columns
from mtvocab.corpus.corpora import Block, Corpus, Reading, text_file
from mtvocab.corpus.tables import table_file
from mtvocab.errors import MtvocabError, MtvocabWarning, quote, warn

_READING_RULES = b"2"  # part of the cache key: change it when files are read differently

File = str | os.PathLike[str]


def load_parallel(
    src: File | Mapping[str, File],
    tgt: File | None = None,
    *,
    columns: GivenColumns | None = None,
    header: bool | None = None,
) -> datasets.Dataset:
    """Aligned text as a `Dataset` with a column for each language. No line is ever skipped.

    - `load_parallel("a.de", "a.en")` pairs line n with line n, empty lines included. `columns`
      renames `src` and `tgt`.
    - `load_parallel({"de": "a.de", "en": "a.en", "fr": "a.fr"})` aligns any number of files.
    - `load_parallel("a.tsv", columns=...)` reads one TSV, CSV, JSON, TMX or Parquet file. Columns
      are names, as in `["de", "en"]`; two numbers from 1, which become `src` and `tgt`; or a
      mapping such as `{"de": 2, "en": 4}`. `header` says whether numbered columns have one.

    The result is memory-mapped from the `datasets` cache, under a hash of the files' content, so
    whatever is mapped from it is cached too.
    """
    if tgt is None and not isinstance(src, Mapping):
        path, chosen = _path(src), as_columns(columns) if columns else PAIR
        table = table_file(path, chosen, Reading(header=header, pairs=True))
        how = (list(chosen.items()), format_of(path), header)
        return _cached([path], how, table.languages, table.blocks)

    if header is not None:
        raise MtvocabError("header is for one table. Aligned text files have no header.")
    files = {language: _path(file) for language, file in _named(src, tgt, columns).items()}
    corpora = [text_file(path, language) for language, path in files.items()]
    return _cached(list(files.values()), list(files), list(files), _aligned(corpora))


def _named(src: Any, tgt: File | None, columns: Any) -> dict[str, File]:
    if isinstance(src, Mapping):
        if not src or tgt is not None or columns is not None:
            raise MtvocabError(
                "A mapping names every file and its column, as in {'de': 'train.de', 'en': "
                "'train.en'}. Give that alone, without tgt or columns."
            )
        return {str(language): file for language, file in src.items()}
    names = list(PAIR) if columns is None else columns
    are_names = not isinstance(names, str | Mapping) and all(isinstance(n, str) for n in names)
    if not are_names or len(names) != 2 or names[0] == names[1]:
        raise MtvocabError(f"columns must be two different names, not {quote(columns)}.")
    return dict(zip(names, (src, tgt), strict=True))


def _path(file: object) -> Path:
    if not isinstance(file, str | os.PathLike):
        raise MtvocabError(
            f"Expected the path of one file, but got {quote(file)}. Load several parts one by one, "
            "and join them with datasets.concatenate_datasets."
        )
    path = Path(file).expanduser()
    if path == STDIN or path.is_fifo():
        raise MtvocabError(f"{path}: a pipe cannot be read twice. Save it to a file first.")
    return path


def _cached(
    paths: Sequence[Path], how: object, columns: Sequence[str], blocks: Iterable[Block]
) -> datasets.Dataset:
    """`blocks` are read only if the cache lacks this content, read in this way."""
    key = hashlib.sha256(_READING_RULES + repr(how).encode())
    for path in paths:
        with open_bytes(path, decompress=False) as stream:
            key.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]
    folder = Path(datasets.config.HF_DATASETS_CACHE, "mtvocab", key.hexdigest()[:32])
    rows, notes = folder / "pairs.arrow", folder / "warnings.json"

    if rows.exists() and notes.exists():
        for message in read_json(notes):  # a second run must not look clean
            warn(message)
    else:
        with _noting_warnings() as messages:
            _write(blocks, columns, rows, " and ".join(map(str, paths)))
        write_file(notes, json.dumps(messages).encode())
    return datasets.Dataset.from_file(str(rows))


@contextlib.contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Ours are in the list afterwards. All are passed on: one may explain an error."""
    messages: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield messages
    finally:
        for each in caught:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    messages += [str(each.message) for each in caught if each.category is MtvocabWarning]


def _write(blocks: Iterable[Block], columns: Sequence[str], path: Path, name: str) -> None:
    schema, total = pa.schema(dict.fromkeys(columns, pa.string())), 0
    with replacing(path) as scratch, pa.ipc.new_stream(str(scratch), schema) as writer:
        for block in blocks:
            writer.write_batch(pa.record_batch(list(block), schema=schema))
            total += len(block[0])
        if not total:
            raise MtvocabError(f"{name}: empty. Give files with a sentence on each line.")


def _aligned(corpora: Sequence[Corpus]) -> Iterator[Block]:
    readers = [(lines for (lines,) in corpus.blocks) for corpus in corpora]
    rest: list[Any] = [[] for _ in readers]
    done = 0
    while True:
        rest = [lines or next(reader, []) for lines, reader in zip(rest, readers, strict=True)]
        if not (size := min(map(len, rest))):
            break
        yield tuple(lines[:size] for lines in rest)
        rest, done = [lines[size:] for lines in rest], done + size
    totals = [done + len(lines) + sum(map(len, r)) for lines, r in zip(rest, readers, strict=True)]
    for corpus, total in zip(corpora, totals, strict=True):
        if total != totals[0]:
            raise MtvocabError(
                f"{corpora[0].name} has {totals[0]:,} lines, but {corpus.name} has {total:,}. Line "
                "n of one must translate line n of the other: look for a missing, split or extra "
                "blank line."
            )
