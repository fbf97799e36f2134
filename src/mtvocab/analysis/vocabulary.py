"""Describes what is in a vocabulary, without looking at any text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab.analysis.text import RARE_BELOW
from mtvocab.core.backend import merges_of, tags_of, tokens_of
from mtvocab.core.pipeline import symbols_of
from mtvocab.core.vocabulary import AnyTokenizer, TokenizerData, data_of
from mtvocab.display.tables import FEW, Table, Tabular
from mtvocab.specials import BYTE_LIKE, END_SYMBOL, SPECIAL_TOKENS, WORD_END, WORD_START

_SHOWN_LENGTH = 40  # characters of the longest token


@dataclass(frozen=True, repr=False)
class VocabularyStats(Tabular):
    """Holds the counts of each kind of token. It prints, and displays in a notebook, as a table.

    Lengths are in characters, without word markers, over the tokens that spell text.
    """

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
    symbols: tuple[str, ...] = ()

    def _tables(self) -> list[Table]:
        return [_table({"": self})]


def analyze_tokenizer(tok: AnyTokenizer) -> VocabularyStats:
    """Count each kind of token in a vocabulary, and return the counts, which print as a table.

    `tok` is one of our two classes; of two vocabularies, the source's is described.

    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=14)
    >>> tok.train(["low lower", "low lowest"], verbose=False)
    >>> stats = analyze_tokenizer(tok)
    >>> len(stats.special_tokens), stats.single_characters + stats.subwords, stats.merges
    (4, 10, 2)
    """
    return vocabulary_stats(data_of(tok).source.backend)


def vocabulary_stats(backend: Tokenizer) -> VocabularyStats:
    """Count each kind of token in a backend."""
    tokens, reserved = tokens_of(backend), set(reserved_ids(backend))
    lengths = {token: _length(token) for id_, token in enumerate(tokens) if id_ not in reserved}
    single = sum(length == 1 for length in lengths.values())
    return VocabularyStats(
        vocab_size=len(tokens),
        merges=len(merges_of(backend)),
        special_tokens=SPECIAL_TOKENS,
        language_tags=tuple(tags_of(backend).values()),
        byte_tokens=sum(1 for token in tokens if BYTE_LIKE.fullmatch(token)),
        single_characters=single,
        subwords=len(lengths) - single,
        mean_token_length=fmean(lengths.values() or [0]),
        shortest_token=min(lengths, key=lengths.__getitem__, default=""),
        longest_token=max(lengths, key=lengths.__getitem__, default=""),
        symbols=tuple(symbols_of(backend)),
    )


def reserved_ids(backend: Tokenizer) -> list[int]:
    """Return the IDs of specials, tags, symbols and bytes. After an edit they can be anywhere."""
    named = {*SPECIAL_TOKENS, *tags_of(backend).values(), *symbols_of(backend)}
    vocab = backend.get_vocab()
    return [id_ for token, id_ in vocab.items() if token in named or BYTE_LIKE.fullmatch(token)]


def _length(token: str) -> int:
    """Return a token's length without its word marker. A marker alone counts as one."""
    return len(token.removeprefix(WORD_START).removesuffix(WORD_END).removesuffix(END_SYMBOL)) or 1


def frequent_tokens(
    counts: Counts, reserved: Sequence[int], parts: Sequence[int]
) -> NDArray[np.bool_]:
    """Say for each token that a model must learn whether it is frequent in the training text.

    That leaves out the `reserved` IDs, and the `parts` of merges that never stand alone.

    >>> frequent_tokens(np.array([0, 0, 500, 0, 7]), reserved=[0], parts=[1, 4]).tolist()
    [True, False, False]
    """
    ids = np.arange(len(counts))
    only_builds = np.isin(ids, parts) & (counts == 0)
    return counts[~only_builds & ~np.isin(ids, reserved)] >= RARE_BELOW


def vocabulary_table(data: TokenizerData) -> Table:
    """Return a table of the joint vocabulary, or of the source beside the target."""
    vocabularies = data.vocabularies()
    notes = dict.fromkeys(
        vocabulary.note for vocabulary in vocabularies.values() if vocabulary.note
    )
    columns = {
        name: vocabulary_stats(vocabulary.backend) for name, vocabulary in vocabularies.items()
    }
    return _table(columns, " ".join(notes))


def _table(columns: Mapping[str, VocabularyStats], note: str = "") -> Table:
    """Return a table with a column for each vocabulary, and only the rows that one fills."""
    rows: dict[str, Callable[[VocabularyStats], str]] = {
        "Vocabulary size": lambda s: f"{s.vocab_size:,}",
        "Merges": lambda s: f"{s.merges:,}",
        "Special tokens": lambda s: " ".join(s.special_tokens),
        "Language tags": lambda s: _listed(s.language_tags),
        "Symbols": lambda s: _listed(s.symbols),
        "Byte tokens": lambda s: str(s.byte_tokens or ""),
        "Single characters": lambda s: f"{s.single_characters:,}",
        "Subwords": lambda s: f"{s.subwords:,}",
        "Mean token length": lambda s: f"{s.mean_token_length:.2f}",
        "Shortest token": lambda s: s.shortest_token,
        "Longest token": lambda s: _shortened(s.longest_token),
    }
    cells = [[label, *map(cell, columns.values())] for label, cell in rows.items()]
    return Table(["", *columns], [row for row in cells if any(row[1:])], note)


def _shortened(token: str) -> str:
    return token if len(token) <= _SHOWN_LENGTH else token[:_SHOWN_LENGTH] + "…"


def _listed(tokens: Sequence[str]) -> str:
    """Join tokens with spaces; of many, only the first few.

    >>> _listed("abcdefghij")
    'a b c d e f and 4 more'
    """
    shown = tokens if len(tokens) <= FEW + 2 else [*tokens[:FEW], f"and {len(tokens) - FEW} more"]
    return " ".join(shown)
