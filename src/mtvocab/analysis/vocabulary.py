"""What is in a vocabulary, without looking at any text."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab.analysis.text import RARE
from mtvocab.core.backend import merges_of, tags_of, tokens_of
from mtvocab.core.vocabulary import AnyTokenizer, TokenizerData, data_of
from mtvocab.display.tables import Table, Tabular
from mtvocab.specials import BYTE_LIKE, END_SYMBOL, SPECIAL_TOKENS, WORD_END, WORD_START

FREQUENT_SHARE = 0.95  # Gowda and May (2020)


@dataclass(frozen=True)
class VocabularyStats(Tabular):
    """Lengths are in characters, without word markers, over the tokens that spell text."""

    vocab_size: int
    merges: int
    special_tokens: tuple[str, ...]
    language_tags: tuple[str, ...]
    byte_tokens: int
    single_characters: int
    subwords: int
    mean_token_length: float
    shortest_token: str
    longest_token: str

    def _tables(self) -> list[Table]:
        return [_table({"": self})]


def analyze_tokenizer(tok: AnyTokenizer) -> VocabularyStats:
    """Describe a vocabulary; for a `TranslationTokenizer`, the source's. Print the result."""
    return vocabulary_stats(data_of(tok).source.backend)


def vocabulary_stats(backend: Tokenizer) -> VocabularyStats:
    tokens, tags = tokens_of(backend), tuple(tags_of(backend).values())
    unreserved = tokens[len(SPECIAL_TOKENS) + len(tags) :]
    lengths = {token: _length(token) for token in unreserved if not BYTE_LIKE.fullmatch(token)}
    single = sum(length == 1 for length in lengths.values())
    return VocabularyStats(
        vocab_size=len(tokens),
        merges=len(merges_of(backend)),
        special_tokens=SPECIAL_TOKENS,
        language_tags=tags,
        byte_tokens=len(unreserved) - len(lengths),
        single_characters=single,
        subwords=len(lengths) - single,
        mean_token_length=fmean(lengths.values() or [0]),
        shortest_token=min(lengths, key=lengths.__getitem__, default=""),
        longest_token=max(lengths, key=lengths.__getitem__, default=""),
    )


def _length(token: str) -> int:
    return len(token.removeprefix(WORD_START).removesuffix(WORD_END).removesuffix(END_SYMBOL)) or 1


def frequent_tokens(counts: Counts, reserved: int, parts: Sequence[int]) -> NDArray[np.bool_]:
    """Whether each token that a model must learn occurs `RARE` times in the training text.

    That leaves out the `reserved` first IDs, and the `parts` of merges that never stand alone.

    >>> frequent_tokens(np.array([0, 0, 500, 0, 7]), reserved=1, parts=[1, 4]).tolist()
    [True, False, False]
    """
    only_builds = np.isin(np.arange(len(counts)), parts) & (counts == 0)
    return counts[reserved:][~only_builds[reserved:]] >= RARE


def vocabulary_table(data: TokenizerData) -> Table:
    """The joint vocabulary, or source beside target."""
    vocabularies = data.vocabularies()
    notes = dict.fromkeys(
        vocabulary.note for vocabulary in vocabularies.values() if vocabulary.note
    )
    columns = {
        name: vocabulary_stats(vocabulary.backend) for name, vocabulary in vocabularies.items()
    }
    return _table(columns, " ".join(notes))


def _table(columns: Mapping[str, VocabularyStats], note: str = "") -> Table:
    rows: dict[str, Callable[[VocabularyStats], str]] = {
        "Vocabulary size": lambda s: f"{s.vocab_size:,}",
        "Merges": lambda s: f"{s.merges:,}",
        "Special tokens": lambda s: " ".join(s.special_tokens),
        "Language tags": lambda s: " ".join(s.language_tags),
        "Byte tokens": lambda s: str(s.byte_tokens or ""),
        "Single characters": lambda s: f"{s.single_characters:,}",
        "Subwords": lambda s: f"{s.subwords:,}",
        "Mean token length": lambda s: f"{s.mean_token_length:.2f}",
        "Shortest token": lambda s: s.shortest_token,
        "Longest token": lambda s: re.sub("(?<=^.{40}).+", "…", s.longest_token),
    }
    cells = [[label, *map(cell, columns.values())] for label, cell in rows.items()]
    return Table(["", *columns], [row for row in cells if any(row[1:])], note)
