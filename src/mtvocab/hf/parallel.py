"""Loads aligned text files, or one table, as a `Dataset`."""

import hashlib
import json
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa

from mtvocab._support.files import STDIN, format_of, open_bytes, read_json
from mtvocab._support.output import replacing, write_file
from mtvocab.corpus.columns import PAIR, GivenColumns, as_columns
from mtvocab.corpus.corpora import Block, Corpus, Format, Reading, side_by_side, text_file
from mtvocab.corpus.inputs import table_file
from mtvocab.errors import MtvocabError, MtvocabWarning, quote, warn

_READING_RULES = b"4"  # part of the cache key: change it when files are read differently

_KEY_DIGITS = 32  # of the cache key, in the name of its folder

File = str | os.PathLike[str]


def load_parallel(
    src: File | Mapping[str, File],
    tgt: File | None = None,
    *,
    columns: GivenColumns | None = None,
    format: Format | None = None,
    header: bool | None = None,
) -> datasets.Dataset:
    """Load aligned text as a `Dataset` with a column for each language. No line is ever skipped.

    - `load_parallel("a.de", "a.en")` pairs line n with line n, empty lines included. `columns`
      renames `src` and `tgt`.
    - `load_parallel({"de": "a.de", "en": "a.en", "fr": "a.fr"})` aligns any number of files.
    - `load_parallel("a.tsv", columns=...)` reads one TSV, CSV, JSON, TMX or Parquet file. Columns
      are names, as in `["de", "en"]`; two numbers from 1, which become `src` and `tgt`; or a
      mapping such as `{"de": 2, "en": 4}`.
    - `format` is a table's, if its ending does not say. Between tabs, `"tsv"` keeps quotes and
      `"csv"` takes them off. `"text"` accepts text that does not look like sentences.
    - `header` says whether a table has one, where its first rows leave that open.

    The result is memory-mapped from the `datasets` cache, under a hash of the files' content, so
    whatever is mapped from it is cached too.

    >>> load_parallel("data/sample/val.de", "data/sample/val.en").column_names
    ['src', 'tgt']
    """
    if tgt is None and not isinstance(src, Mapping):
        path, chosen = _rereadable_path(src), as_columns(columns) if columns else PAIR
        table = table_file(path, chosen, Reading(format, header, pairs=True))
        how = (list(chosen.items()), format_of(path), format, header)
        return _cached_dataset([path], how, table.languages, table.blocks)

    if header is not None:
        raise MtvocabError("header is for one table. Aligned text files have no header.")
    if format not in (None, "text"):
        raise MtvocabError(f"format={format!r} is for one table. Aligned files are plain text.")
    given = _files_by_language(src, tgt, columns)
    files = {language: _rereadable_path(file) for language, file in given.items()}
    corpora = [text_file(path, language, Reading(format)) for language, path in files.items()]
    endings = [(language, format_of(path), format) for language, path in files.items()]
    return _cached_dataset(list(files.values()), endings, list(files), _aligned(corpora))


def _files_by_language(src: Any, tgt: File | None, columns: Any) -> dict[str, File]:
    """Map each column's name to its file, from either way of giving aligned files."""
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


def _rereadable_path(file: object) -> Path:
    """Return the path of a file that can be read twice: for its hash, and for its text."""
    if not isinstance(file, str | os.PathLike):
        raise MtvocabError(
            f"Expected the path of one file, but got {quote(file)}. Load several parts one by one, "
            "and join them with datasets.concatenate_datasets."
        )
    path = Path(file).expanduser()
    if path == STDIN or path.is_fifo():
        raise MtvocabError(
            f"{path}: load_parallel reads a file twice, which a pipe does not allow. "
            "Save it to a file first."
        )
    return path


def _cached_dataset(
    paths: Sequence[Path], how: object, columns: Sequence[str], blocks: Iterable[Block]
) -> datasets.Dataset:
    """Return the dataset of these files from the cache. `blocks` are read only if it is not there.

    `how` is everything besides the files' content that decides the rows.
    """
    key = hashlib.sha256(_READING_RULES + repr(how).encode())
    for path in paths:
        with open_bytes(path, decompress=False) as stream:
            key.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]
    folder = Path(datasets.config.HF_DATASETS_CACHE, "mtvocab", key.hexdigest()[:_KEY_DIGITS])
    rows, notes = folder / "pairs.arrow", folder / "warnings.json"

    if not (rows.exists() and notes.exists()):
        with warnings.catch_warnings(record=True, action="always") as caught:
            _write_arrow(blocks, columns, rows, " and ".join(map(str, paths)))
        ours = [str(each.message) for each in caught if each.category is MtvocabWarning]
        write_file(notes, json.dumps(ours).encode())
    for message in read_json(notes):  # every run counts the units that a memory's rows leave out
        warn(message)
    return datasets.Dataset.from_file(str(rows))


def _write_arrow(blocks: Iterable[Block], columns: Sequence[str], path: Path, name: str) -> None:
    schema, total = pa.schema(dict.fromkeys(columns, pa.string())), 0
    with replacing(path) as scratch, pa.ipc.new_stream(str(scratch), schema) as writer:
        for block in blocks:
            writer.write_batch(pa.record_batch(list(block), schema=schema))
            total += len(block[0])
        if not total:
            raise MtvocabError(f"{name}: empty. Give files with a sentence on each line.")


def _aligned(corpora: Sequence[Corpus]) -> Iterator[Block]:
    """Yield text files as the columns of one table. They must have as many lines as each other."""
    totals = Counter[int]()
    for step in side_by_side({index: corpus.blocks for index, corpus in enumerate(corpora)}):
        totals.update({index: len(lines) for index, (lines,) in step.items()})
        if len(step) == len(corpora):  # else a file has ended, and the rest is only counted
            yield tuple(lines for (lines,) in step.values())
    for index, corpus in enumerate(corpora):
        if (total := totals[index]) != totals[0]:
            raise MtvocabError(
                f"{corpora[0].name} has {totals[0]:,} lines, but {corpus.name} has {total:,}. Line "
                "n of one must translate line n of the other: look for a missing, split or extra "
                "blank line."
            )
