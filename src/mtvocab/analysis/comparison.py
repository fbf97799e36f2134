"""Any tokenizers on the same texts, whatever their IDs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from mtvocab._support.progress import progress_bar
from mtvocab.analysis.alignment import Column, in_step, open_all
from mtvocab.analysis.contenders import Contender, Contenders, open_contender
from mtvocab.analysis.corpus import named_corpora
from mtvocab.analysis.measuring import role_for
from mtvocab.analysis.text import Totals
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import Corpus
from mtvocab.corpus.inputs import Texts
from mtvocab.display.comparison_tables import comparison_tables
from mtvocab.display.tables import Table, Tabular
from mtvocab.errors import UsageError

_CALL_LINES = 4096  # other libraries answer with Python lists


@dataclass(frozen=True)
class Figures:
    """What one tokenizer does to one text. The names that `TextStats` has mean the same here."""

    library: str  # the one that ran it
    vocab_size: int
    total_sentences: int
    total_tokens: int
    avg_tokens_per_sentence: float
    avg_tokens_per_word: float
    unknown_rate: float
    length_percentiles: dict[str, int]
    round_trip_rate: float  # the share of lines that decoding gives back exactly
    side: Role | None = None  # with separate vocabularies, the one that measured this text


@dataclass(frozen=True, repr=False)
class ComparisonResult(Tabular):
    """Figures by tokenizer and then by text. It prints, and displays in a notebook, as tables."""

    tokenizers: dict[str, dict[str, Figures]]

    def as_dict(self) -> dict[str, dict[str, dict[str, Any]]]:
        """The same as plain values, as `mtvocab compare --json` prints them."""
        return {
            name: {text: asdict(figures) for text, figures in by_text.items()}
            for name, by_text in self.tokenizers.items()
        }

    def _tables(self) -> list[Table]:
        return comparison_tables(self.as_dict())


def compare(
    tokenizers: Mapping[str, Any] | Sequence[Any],
    texts: Texts,
    *,
    columns: GivenColumns | None = None,
) -> ComparisonResult:
    """Measure tokenizers on the same texts, each with its own library and without special tokens.

    `tokenizers` is a list, or a mapping from name to tokenizer. Each is a saved folder, a
    SentencePiece model, a `tokenizer.json`, a name on the Hub, or an object of this package,
    `transformers`, `tokenizers` or `sentencepiece`. `texts` and `columns` are as for
    `analyze_corpus`, but a list of files gives a text for each. They are read once.
    """
    files = texts if isinstance(texts, list | tuple) else [texts]
    if files and not columns and all(isinstance(file, os.PathLike) for file in files):
        texts = {str(file): file for file in files}
    return compare_corpora(tokenizers, named_corpora(texts, columns))


def compare_corpora(
    tokenizers: Mapping[str, Any] | Sequence[Any],
    corpora: Sequence[Corpus],
    *,
    progress: bool = False,
) -> ComparisonResult:
    opened = {name: open_contender(each) for name, each in _by_name(tokenizers).items()}
    streams = open_all(corpora)
    texts = dict.fromkeys(column.text for stream in streams for column in stream.columns)
    meters = {name: {text: _Meter(each) for text in texts} for name, each in opened.items()}
    with progress_bar("Comparing", unit=" lines", show=progress) as bar:
        for stream in streams:
            for step in in_step([stream]):
                for column, lines in _calls(step):
                    for by_text in meters.values():
                        by_text[column.text].add(lines, column.language)
                    bar.update(len(lines))
    return ComparisonResult(
        {
            name: {text: meter.result(text) for text, meter in by_text.items()}
            for name, by_text in meters.items()
        }
    )


def _calls(step: Mapping[Column, pa.Array]) -> Iterator[tuple[Column, pa.Array]]:
    for column, lines in step.items():
        for start in range(0, len(lines), _CALL_LINES):
            yield column, lines[start : start + _CALL_LINES]


def _by_name(tokenizers: Any) -> dict[str, Any]:
    """A path names itself, and an object gets its class and its place in the list."""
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


class _Meter:
    """One tokenizer on one text."""

    def __init__(self, contenders: Contenders) -> None:
        self._contenders, self._totals, self._round_trips = contenders, Totals(), 0
        self._role: Role | None = None

    @property
    def _contender(self) -> Contender:
        return self._contenders[self._role or "src"]

    def add(self, lines: pa.Array, language: str) -> None:
        if "tgt" in self._contenders and self._role is None:
            encoders = {role: each.measure for role, each in self._contenders.items()}
            self._role = role_for(language, lines, encoders)
        block = self._contender.measure(lines)
        self._totals.add(block)
        decoded = self._contender.decode(block.ids.to_pylist())
        pairs = zip(lines.to_pylist(), decoded, strict=True)
        self._round_trips += sum(line == back for line, back in pairs)

    def result(self, name: str) -> Figures:
        return Figures(
            library=self._contender.library,
            vocab_size=self._contender.vocab_size,
            **self._totals.basic_figures(name),
            length_percentiles=self._totals.length_percentiles(),
            round_trip_rate=self._round_trips / self._totals.sentences,
            side=self._role,
        )
