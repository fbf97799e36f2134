"""Measures any tokenizers on the same texts, whatever their IDs, and prints them side by side."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mtvocab.analysis.corpus import BASIC_FIGURES, measure, named_corpora, tokens_per_word
from mtvocab.analysis.meter import TextStats
from mtvocab.analysis.tables import (
    ROUND_TRIP_NOTE,
    SHOWN_UNKNOWN,
    UNSPACED_NOTE,
    Table,
    Tabular,
    by_row,
    by_short_name,
)
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import Corpus, Format, Reading
from mtvocab.corpus.inputs import Texts
from mtvocab.errors import UsageError
from mtvocab.opening import open_tokenizer

_JSON_KEYS = ["library", "vocab_size", *BASIC_FIGURES, "length_percentiles", "round_trip_rate"]
_JSON_KEYS += ["side", "missing_characters", "unspaced"]


@dataclass(frozen=True, repr=False)
class ComparisonResult(Tabular):
    """Holds `TextStats` as `tokenizers[tokenizer][text]`. It prints, and displays, as tables."""

    tokenizers: dict[str, dict[str, TextStats]]

    def as_dict(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Return the main figures as plain values, as `mtvocab compare --json` prints them."""

        def figures(text: TextStats) -> dict[str, Any]:
            return {key: getattr(text, key) for key in _JSON_KEYS}

        return {
            name: {label: figures(text) for label, text in texts.items()}
            for name, texts in self.tokenizers.items()
        }

    def _tables(self) -> list[Table]:
        tokenizers = {
            name: by_short_name(texts) for name, texts in by_short_name(self.tokenizers).items()
        }
        about = by_row("Tokenizer", tokenizers, {"Size": _size, "Library": _library})
        texts = next(iter(tokenizers.values()))
        rows = [
            [label, *_cells(name, its_texts[label])]
            for label in texts
            for name, its_texts in tokenizers.items()
        ]
        header = ["Text", "Tokenizer", "Tokens per word", "Tokens per sentence"]
        header += ["50%", "95%", "99%", "Unknown", "Round trip"]
        notes = ["50%, 95% and 99% of the sentences have at most that many tokens."]
        notes.append(ROUND_TRIP_NOTE)
        if any(text.unspaced for text in texts.values()):
            notes.append(UNSPACED_NOTE)
        if any(row[-1] for row in rows):
            header.append("Missing")
            notes.append(
                "Missing are the commonest characters that become unknown, or are dropped. A run "
                "of them can be one token, so they make lines look short."
            )
        rows = [row[: len(header)] for row in rows]
        return [about, Table(header, rows, "\n".join(notes), labels=2)]


def compare(
    tokenizers: Mapping[str, Any] | Sequence[Any],
    texts: Texts,
    *,
    columns: GivenColumns | None = None,
    format: Format | None = None,
    header: bool | None = None,
) -> ComparisonResult:
    """Measure tokenizers on the same texts, each with its own library and without special tokens.

    It answers whether a checkpoint covers a language: see the unknown rate and the missing
    characters. The result holds `TextStats` by tokenizer and then by text, and prints as tables.

    - `tokenizers`: a list, or a mapping from name to tokenizer. Each is of any kind that
      `analyze_corpus` takes.
    - `texts`, `columns`, `format`, `header`: as for `analyze_corpus`, but a list of `Path`s gives a
      text for each. They are read once.

    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=14)
    >>> tok.train(["low lower", "low lowest"], verbose=False)
    >>> found = compare({"mine": tok}, {"en": ["low", "below"]}).tokenizers["mine"]["en"]
    >>> found.missing_characters, found.round_trip_rate
    ('b', 0.5)
    """
    files = texts if isinstance(texts, list | tuple) else [texts]
    if files and not columns and all(isinstance(file, os.PathLike) for file in files):
        texts = {str(file): file for file in files}
    return compare_corpora(tokenizers, named_corpora(texts, columns, Reading(format, header)))


def compare_corpora(
    tokenizers: Mapping[str, Any] | Sequence[Any],
    corpora: Sequence[Corpus],
    *,
    progress: bool = False,
) -> ComparisonResult:
    """Open every tokenizer, and measure them all in one pass over the text."""
    named = _by_name(tokenizers)
    results = measure([open_tokenizer(each) for each in named.values()], corpora, progress=progress)
    return ComparisonResult({name: each.texts for name, each in zip(named, results, strict=True)})


def _by_name(tokenizers: Any) -> dict[str, Any]:
    """Name each tokenizer: a path names itself, and an object gets its class and its number."""
    if isinstance(tokenizers, Mapping):
        named = {str(name): tokenizer for name, tokenizer in tokenizers.items()}
    else:
        listed = tokenizers if isinstance(tokenizers, list | tuple) else [tokenizers]
        named = {
            str(each) if isinstance(each, str | os.PathLike) else f"{type(each).__name__} {n}": each
            for n, each in enumerate(listed, 1)
        }
    if not named:
        raise UsageError("There are no tokenizers to compare. Name at least one.")
    return named


def _size(texts: Mapping[str, TextStats]) -> str:
    """Return a tokenizer's size, or the size of each side that was used if they differ."""
    sizes = {text.side or "": f"{text.vocab_size:,}" for text in texts.values()}
    if len(set(sizes.values())) == 1:
        return next(iter(sizes.values()))
    return ", ".join(f"{size} {side}" for side, size in sorted(sizes.items()))


def _library(texts: Mapping[str, TextStats]) -> str:
    return next(iter(texts.values())).library


def _cells(name: str, text: TextStats) -> list[str]:
    """Format the name of one tokenizer, and its figures on one text."""
    return [
        f"{name} ({text.side})" if text.side else name,
        tokens_per_word(text),
        f"{text.avg_tokens_per_sentence:.2f}",
        *(f"{text.length_percentiles[percent]:,}" for percent in ("50", "95", "99")),
        f"{text.unknown_rate:.2%}",
        f"{text.round_trip_rate:.2%}",
        " ".join(text.missing_characters[:SHOWN_UNKNOWN]),
    ]
