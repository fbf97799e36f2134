"""Measures any tokenizers on the same texts, whatever their IDs."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from mtvocab._support.progress import progress_bar
from mtvocab.analysis.alignment import Column, in_step, open_all
from mtvocab.analysis.compared import ComparedTokenizer, Sides, open_sides
from mtvocab.analysis.corpus import named_corpora
from mtvocab.analysis.encoded import COMMONEST_UNKNOWN
from mtvocab.analysis.measurement import role_for
from mtvocab.analysis.scripts import is_unspaced
from mtvocab.analysis.text import Totals
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import Corpus, Format, Reading
from mtvocab.corpus.inputs import Texts
from mtvocab.display.comparison_tables import comparison_tables
from mtvocab.display.tables import Table, Tabular
from mtvocab.errors import UsageError

_CALL_LINES = 4096  # at most, since other libraries answer with Python lists
_SEARCHED_LINES = 1000  # at most, for missing characters


@dataclass(frozen=True)
class Figures:
    """Holds what one tokenizer does to one text.

    The names that `TextStats` has mean the same here, but a round trip must keep whitespace too.

    - `library`: the one that ran the tokenizer.
    - `side`: "src" or "tgt" if the tokenizer cuts the two in different ways, and else `None`.
    - `missing_characters`: the ten commonest that it cannot encode, as one string.
    """

    library: str
    vocab_size: int
    total_sentences: int
    total_tokens: int
    avg_tokens_per_sentence: float
    avg_tokens_per_word: float
    unknown_rate: float
    length_percentiles: dict[str, int]
    round_trip_rate: float
    side: Role | None = None
    missing_characters: str = ""
    unspaced: bool = False


@dataclass(frozen=True, repr=False)
class ComparisonResult(Tabular):
    """Holds `Figures` as `tokenizers[tokenizer][text]`. It prints, and displays, as tables."""

    tokenizers: dict[str, dict[str, Figures]]

    def as_dict(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Return the figures as plain values, as `mtvocab compare --json` prints them."""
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
    format: Format | None = None,
    header: bool | None = None,
) -> ComparisonResult:
    """Measure tokenizers on the same texts, each with its own library and without special tokens.

    It answers whether a checkpoint covers a language: see the unknown rate and the missing
    characters. The result holds `Figures` by tokenizer and then by text, and prints as tables.

    - `tokenizers`: a list, or a mapping from name to tokenizer. Each is a saved folder, a
      checkpoint's folder or name on the Hub, a SentencePiece model, a `tokenizer.json`, or an
      object of this package, `transformers`, `tokenizers` or `sentencepiece`.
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
    """Measure every tokenizer on each corpus, in one pass over the text."""
    opened = {name: open_sides(each) for name, each in _by_name(tokenizers).items()}
    streams = open_all(corpora)
    texts = dict.fromkeys(column.text for stream in streams for column in stream.columns)
    meters = {name: {text: _FiguresMeter(each) for text in texts} for name, each in opened.items()}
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
    """Cut each column's lines into as many as one call of a tokenizer should get."""
    for column, lines in step.items():
        for start in range(0, len(lines), _CALL_LINES):
            yield column, lines[start : start + _CALL_LINES]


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


class _FiguresMeter:
    """Gathers the `Figures` of one tokenizer on one text, block by block."""

    def __init__(self, sides: Sides) -> None:
        self._sides, self._totals, self._round_trips = sides, Totals(), 0
        self._role: Role | None = None
        self._lossy_lines: list[str] = []

    @property
    def _tokenizer(self) -> ComparedTokenizer:
        return self._sides[self._role or "src"]

    def add(self, lines: pa.Array, language: str) -> None:
        """Measure more lines. Of two sides, the first lines choose one."""
        if "tgt" in self._sides and self._role is None:
            self._role = self._choose_role(lines, language)
        block = self._tokenizer.measure(lines)
        self._totals.add(block)
        decoded = self._tokenizer.decode(block.ids.to_pylist())
        pairs = zip(lines.to_pylist(), decoded, strict=True)
        changed = np.array([line != back for line, back in pairs])
        self._round_trips += int(np.count_nonzero(~changed))
        # A tokenizer without an unknown token drops what it cannot encode.
        lossy = changed if self._tokenizer.unknown_id is None else block.unknowns
        self._lossy_lines += block.first_lines(lossy, _SEARCHED_LINES - len(self._lossy_lines))

    def result(self, name: str) -> Figures:
        """Return the figures of all the lines. `name` is the text's, for an error."""
        return Figures(
            library=self._tokenizer.library,
            vocab_size=self._tokenizer.vocab_size,
            **self._totals.basic_figures(name),
            length_percentiles=self._totals.length_percentiles(),
            round_trip_rate=self._round_trips / self._totals.sentences,
            side=self._role,
            missing_characters=self._missing_characters(),
            unspaced=is_unspaced(self._totals.first_lines),
        )

    def _choose_role(self, lines: pa.Array, language: str) -> Role:
        """Return the side that was made for `language`, or else the one that fits the lines."""
        made_for = [role for role, side in self._sides.items() if side.language == language]
        encoders = {role: side.measure for role, side in self._sides.items()}
        return made_for[0] if made_for else role_for(language, lines, encoders)

    def _missing_characters(self) -> str:
        """Return the commonest characters that become unknown, or are dropped.

        Not every library can say which text a token stands for, so each is encoded on its own.
        """
        characters = [char for char, _ in Counter("".join(self._lossy_lines)).most_common()]
        if not characters:
            return ""
        alone = self._tokenizer.measure(pa.array(characters))
        is_lost = alone.unknowns
        if self._tokenizer.unknown_id is None:
            decoded = self._tokenizer.decode(alone.ids.to_pylist())
            is_lost = alone.words * np.array([not text.strip() for text in decoded])
        return "".join(alone.first_lines(is_lost, COMMONEST_UNKNOWN))
