"""Whatever a Python caller passes as text, as sources."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mtvocab._support.files import format_of
from mtvocab.corpus.corpora import Corpus, strings, text_file
from mtvocab.corpus.records import RECORD_FORMATS, dataset_corpus, is_dataset, record_file
from mtvocab.errors import MtvocabError, quote

# Sentences, a `Path` or a list of them, a dataset, or a mapping from language to any of these.
Texts = Iterable[str] | Path | Sequence[Path] | Mapping[str, Any]


def as_corpora(texts: Texts, columns: Sequence[str] | None = None) -> list[Corpus]:
    if not isinstance(texts, Mapping):
        return _one_input(texts, "text", [columns] if isinstance(columns, str) else columns)
    if splits := [name for name, value in texts.items() if is_dataset(value)]:
        raise MtvocabError(
            f"Got the datasets {splits} at once, which would mix the splits. "
            f"Pass one, such as dataset[{splits[0]!r}]."
        )
    return [
        replace(source, languages=(str(language),) * len(source.languages))
        for language, value in texts.items()
        for source in _one_input(value, str(language), columns and [language])
    ]


def _one_input(texts: Any, language: str, columns: Sequence[str] | None) -> list[Corpus]:
    by_language = {column: column for column in columns} if columns else None
    if is_dataset(texts):
        return [dataset_corpus(texts, by_language)]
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
            return [_file(Path(item), language, by_language) for item in texts]
        # `os.path.isfile`, unlike pathlib's, accepts any sentence.
        if all(isinstance(item, str) and os.path.isfile(item) for item in texts):  # noqa: PTH113
            raise MtvocabError(
                f"{quote(texts)} names files, but strings are taken as sentences. "
                "Pass each file as pathlib.Path(name)."
            )
    return [strings(texts, language)]


def _file(path: Path, language: str, columns: Mapping[str, str] | None) -> Corpus:
    kind = format_of(path)
    if kind in RECORD_FORMATS and columns:
        return record_file(path, columns)
    if kind in RECORD_FORMATS and kind != ".tsv":
        raise MtvocabError(f"{path}: say which columns hold the text, with columns=[...].")
    return text_file(path, language)
