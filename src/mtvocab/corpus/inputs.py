"""Turns whatever is given as text into corpora: sentences, files of any format, and datasets."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from mtvocab._support.files import STDIN, name_of, refuse_lfs_pointer, require_file, text_size
from mtvocab._support.protection import protect
from mtvocab.corpus.columns import PAIR, Columns, GivenColumns, as_columns, is_number, matching
from mtvocab.corpus.corpora import (
    NO_OPTIONS,
    UNNAMED,
    Block,
    Corpus,
    Format,
    Reading,
    row_blocks,
    strings,
    table_corpus,
    text_file,
)
from mtvocab.corpus.delimited import delimited_blocks
from mtvocab.corpus.json_records import json_blocks
from mtvocab.corpus.kinds import is_pair, tabbed_fields
from mtvocab.corpus.lines import BadLines
from mtvocab.corpus.records import (
    RecordReader,
    default_columns,
    fields_of,
    is_dataset,
    is_frame,
    parquet_batches,
    record_fields,
    table_blocks,
)
from mtvocab.corpus.tmx import tmx_rows
from mtvocab.errors import MtvocabError, UsageError, option, quote

# Sentences, a `Path` or a list of them, a dataset, or a mapping from language to any of these.
Texts = Iterable[str] | Path | Sequence[Path] | Mapping[str, Any]

_BATCH_ROWS = 4096
_TEXT = r"[^\s\pZ]"  # a character that is no space


def as_corpora(
    texts: Texts, columns: GivenColumns | None = None, reading: Reading = NO_OPTIONS
) -> list[Corpus]:
    """Return a corpus for each file or other input in `texts`.

    `columns` are names or numbers from 1, or a mapping from language to either.
    """
    chosen = as_columns(columns) if columns else None
    if not isinstance(texts, Mapping):
        return needing_text(_one_input(texts, UNNAMED, chosen, reading))
    if splits := [name for name, value in texts.items() if is_dataset(value)]:
        raise MtvocabError(
            f"Got the datasets {splits} at once, which would mix the splits. "
            f"Pass one, such as dataset[{splits[0]!r}]."
        )
    corpora = []
    for key, value in texts.items():
        language = str(key)
        own = {language: chosen.get(language, language)} if chosen else None
        for corpus in _one_input(value, language, own, reading):
            corpora.append(replace(corpus, languages=(language,) * len(corpus.languages)))
    return needing_text(corpora)


def needing_text(corpora: Sequence[Corpus]) -> list[Corpus]:
    """Return the corpora, which then refuse a named language once all its text has proved blank."""
    unread = Counter(language for corpus in corpora for language in corpus.languages)
    blank = unread.keys() - {UNNAMED}

    def blocks(corpus: Corpus) -> Iterator[Block]:
        for block in corpus.blocks:
            for language, lines in zip(corpus.languages, block, strict=True):
                if language in blank and pc.any(pc.match_substring_regex(lines, _TEXT)).as_py():
                    blank.remove(language)
            yield block
        unread.subtract(corpus.languages)
        for language in corpus.languages:
            if language in blank and not unread[language]:
                raise MtvocabError(
                    f"{corpus.name}: has no sentences, so there is no text in {language!r}. Check "
                    "the file and the column, or leave that language out."
                )

    return [replace(corpus, blocks=blocks(corpus)) for corpus in corpora]


def file_corpus(path: Path, language: str, columns: Columns | None, reading: Reading) -> Corpus:
    """Return the corpus of any file. Without `columns`, a table gives its column `language`."""
    require_file(path)
    kind, fields = reading.table_format(path), tabbed_fields(path)
    if columns and (kind or fields or not path.is_file()):
        return table_file(path, columns, replace(reading, pairs=True))
    if columns:
        if not reading.held_out and list(columns.values()) not in ([language], ["1"]):
            raise MtvocabError(
                f"{path}: has no columns, and so not {list(columns.values())}. If it is plain "
                f"text, choose none. If not, name its format, as in {option('format', 'csv')}."
            )
        language = next(iter(columns)) if len(columns) == 1 else language
    elif reading.format != "text":
        has_tabs = kind in (None, "tsv")
        if language != UNNAMED and (matching(language, fields) or not has_tabs):
            return table_file(path, {language: language}, reading)
        if kind == "tmx":
            return table_file(path, PAIR, reading)
        if language == UNNAMED and has_tabs and is_pair(fields) and reading.offers_format:
            return table_file(path, {UNNAMED: "src"}, replace(reading, pairs=True, whole_rows=True))
    return text_file(path, language, reading)  # which refuses any other table


def _one_input(
    texts: Any, language: str, columns: Columns | None, reading: Reading
) -> list[Corpus]:
    """Return the corpora of one input that is no mapping. Likely mistakes are refused by name."""
    if is_dataset(texts):
        return [_dataset_corpus(texts, columns, reading)]
    if is_frame(texts):
        from mtvocab.corpus.spark import frame_corpus

        return [frame_corpus(texts, columns, reading)]
    if isinstance(texts, os.PathLike):
        texts = [texts]
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        what = "one string" if isinstance(texts, str) else f"a {type(texts).__name__}"
        raise MtvocabError(
            f"Expected an iterable of sentences, but got {what}: {quote(texts)}. "
            "Put sentences in a list, and pass a file as pathlib.Path(name)."
        )
    if hasattr(texts, "columns"):
        raise MtvocabError(
            f"A {type(texts).__name__} does not iterate over sentences. "
            "Pass its columns, as in {'de': table['de'], 'en': table['en']}."
        )
    if isinstance(texts, list | tuple) and texts:
        if all(isinstance(item, os.PathLike) for item in texts):
            return [file_corpus(Path(item), language, columns, reading) for item in texts]
        # `os.path.isfile`, unlike pathlib's, accepts any sentence.
        if all(isinstance(item, str) and os.path.isfile(item) for item in texts):  # noqa: PTH113
            raise MtvocabError(
                f"{quote(texts)} names files, but strings are taken as sentences. "
                "Pass each file as pathlib.Path(name)."
            )
    return [strings(texts, language, reading)]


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


def _dataset_corpus(
    dataset: Any, columns: Columns | None, reading: Reading, name: str = "dataset"
) -> Corpus:
    """Return the corpus of a `Dataset` or an `IterableDataset`."""
    # Asking for Arrow would undo `with_transform`, whose text is what `Dataset.map` sees.
    transformed = getattr(dataset, "format", {}).get("type") == "custom"
    batches = iter((dataset if transformed else dataset.with_format("arrow")).iter(_BATCH_ROWS))
    items = (row for batch in batches for row in _as_records(batch)) if transformed else batches
    head: list[Any] = list(itertools.islice(items, 1))
    if columns is None:
        fields: dict[str, Any] = {"text": []}
        if head:
            fields = record_fields(head[0]) if transformed else fields_of(head[0].schema)
        columns = default_columns(fields, name)
    wanted = list(columns.values())

    def blocks() -> Iterator[Block]:
        bad, everything = BadLines(skip=reading.skip_bad_lines), itertools.chain(head, items)
        if transformed:
            records = ((row, None, record) for row, record in enumerate(everything, 1))
            yield from RecordReader(name, wanted, bad, reading.header).blocks(records)
        else:
            yield from table_blocks(everything, wanted, name, bad, reading.header)
        bad.report(name)

    return table_corpus(name, columns, blocks(), reading)


def _as_records(batch: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return (dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True))


def named_dataset(
    name: str, columns: Columns, reading: Reading, *, config: str | None, split: str
) -> Corpus:
    """Return the corpus of a dataset on the Hub or in a local folder, which is streamed."""
    import datasets

    protect(*filter(Path.is_file, Path(name).rglob("*")))  # `datasets` opens these itself

    def blocks() -> Iterator[Block]:
        try:
            if any(Path(name, mark).is_file() for mark in ("state.json", "dataset_dict.json")):
                dataset = datasets.load_from_disk(name)
                dataset = dataset[split] if isinstance(dataset, dict) else dataset
            else:
                dataset = datasets.load_dataset(name, config, split=split, streaming=True)
            yield from _dataset_corpus(dataset, columns, reading, name).blocks
        except MtvocabError:
            raise
        except Exception as error:  # the Hub client and the builders share no base class
            raise MtvocabError(
                f"{name}: cannot be read as a dataset ({type(error).__name__}: {error}). Check the "
                "name, its config and its split, or give a file."
            ) from error

    return Corpus(name, tuple(columns), blocks())
