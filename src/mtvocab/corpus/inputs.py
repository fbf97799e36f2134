"""Turns whatever a Python caller passes as text into corpora."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mtvocab.corpus.columns import PAIR, Columns, GivenColumns, as_columns
from mtvocab.corpus.corpora import UNNAMED, Corpus, Reading, strings, text_file
from mtvocab.corpus.hub import dataset_corpus
from mtvocab.corpus.records import is_dataset
from mtvocab.corpus.spark import is_frame
from mtvocab.corpus.tables import table_file, table_format, table_or_text_file
from mtvocab.errors import MtvocabError, quote

# Sentences, a `Path` or a list of them, a dataset, or a mapping from language to any of these.
Texts = Iterable[str] | Path | Sequence[Path] | Mapping[str, Any]


def as_corpora(
    texts: Texts, columns: GivenColumns | None = None, *, skip_bad_lines: bool = False
) -> list[Corpus]:
    """Return a corpus for each file or other input in `texts`.

    `columns` are names or numbers from 1, or a mapping from language to either.
    """
    reading = Reading(skip_bad_lines=skip_bad_lines)
    chosen = as_columns(columns) if columns else None
    if not isinstance(texts, Mapping):
        return _one_input(texts, UNNAMED, chosen, reading)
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
    return corpora


def file_corpus(path: Path, language: str, columns: Columns | None, reading: Reading) -> Corpus:
    """Return the corpus of any file. Without `columns`, a table gives its column `language`."""
    kind = reading.format or table_format(path)
    if columns:
        return table_or_text_file(path, columns, reading)
    if kind in (None, "tsv"):
        return text_file(path, language, reading)
    if language != UNNAMED:
        return table_file(path, {language: language}, reading)
    if kind == "tmx":
        return table_file(path, PAIR, reading)
    raise MtvocabError(f"{path}: say which columns hold the text, with columns=[...].")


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
