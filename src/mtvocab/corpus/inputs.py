"""Turns whatever a Python caller passes as text into corpora."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.files import require_file
from mtvocab.corpus.columns import PAIR, Columns, GivenColumns, as_columns
from mtvocab.corpus.corpora import NO_OPTIONS, UNNAMED, Block, Corpus, Reading, strings, text_file
from mtvocab.corpus.hub import dataset_corpus
from mtvocab.corpus.kinds import is_pair, tabbed_fields
from mtvocab.corpus.languages import matching
from mtvocab.corpus.records import is_dataset
from mtvocab.corpus.spark import is_frame
from mtvocab.corpus.tables import table_file
from mtvocab.errors import MtvocabError, option, quote

# Sentences, a `Path` or a list of them, a dataset, or a mapping from language to any of these.
Texts = Iterable[str] | Path | Sequence[Path] | Mapping[str, Any]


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
                if language in blank and has_text(lines):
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


def has_text(lines: pa.Array) -> bool:
    """Tell whether any of the lines is not blank."""
    parts = lines[:1], lines  # the first nearly always decides
    return any(pc.any(pc.match_substring_regex(part, r"[^\s\pZ]")).as_py() for part in parts)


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
        return [dataset_corpus(texts, columns, reading)]
    if is_frame(texts):
        from mtvocab.corpus.spark.counting import frame_corpus  # it imports pyspark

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
