"""Shows a tokenizer itself: which kinds of token it has, and how it cuts one sentence."""

import itertools
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import decoders

from mtvocab._support.arrays import Counts
from mtvocab.analysis.meter import RARE_BELOW
from mtvocab.analysis.tables import FEW, Table, Tabular, visible
from mtvocab.core.backend import merges_of, steps_of, tags_of
from mtvocab.core.pipeline import symbols_of
from mtvocab.opening import Encoder, Opened, open_tokenizer
from mtvocab.specials import BYTE_LIKE, END_SYMBOL, WORD_END, WORD_START

_SHOWN_LENGTH = 40  # characters of the longest token

# Translucent, so that they suit a light page and a dark one.
_COLOURS = ("#4c9be840", "#f2a93b48", "#4fbf7f40", "#b07fe040")
_PIECE = "display:inline-block;margin:2px 1px;padding:2px 5px;border-radius:4px;text-align:center;"
_UNKNOWN = "background:#e5484d30;outline:2px dashed #e5484d;outline-offset:-2px"


@dataclass(frozen=True, repr=False)
class VocabularyStats(Tabular):
    """Holds the counts of each kind of token. It prints, and displays in a notebook, as a table.

    Lengths are in characters, without word markers, over the tokens that spell text. In a
    byte-level vocabulary, `byte_tokens` are those that hold only a part of some character.
    `merges` is `None` where SentencePiece does the cutting, since its models list none.
    """

    vocab_size: int
    merges: int | None
    special_tokens: tuple[str, ...]
    language_tags: tuple[str, ...]
    byte_tokens: int
    single_characters: int
    subwords: int
    mean_token_length: float
    shortest_token: str
    longest_token: str
    symbols: tuple[str, ...]

    def _tables(self) -> list[Table]:
        return [_table({"": self})]


def analyze_tokenizer(tok: Any) -> VocabularyStats:
    """Count each kind of token in a vocabulary, and return the counts, which print as a table.

    `tok` is any tokenizer that `analyze_corpus` takes. Of two vocabularies, the source's is
    described.

    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=14)
    >>> tok.train(["low lower", "low lowest"], verbose=False)
    >>> stats = analyze_tokenizer(tok)
    >>> len(stats.special_tokens), stats.single_characters + stats.subwords, stats.merges
    (4, 10, 2)
    """
    return _vocabulary_stats(open_tokenizer(tok).source)


def _vocabulary_stats(encoder: Encoder) -> VocabularyStats:
    """Count each kind of token in one vocabulary."""
    backend, reserved = encoder.backend, set(reserved_ids(encoder))
    ordinary = [token for id_, token in enumerate(encoder.tokens) if token and id_ not in reserved]
    lengths = _lengths(ordinary, encoder)
    fallback_bytes = sum(1 for token in encoder.ids if BYTE_LIKE.fullmatch(token))
    parts_of_characters = len(ordinary) - len(lengths)
    single = sum(length == 1 for length in lengths.values())
    return VocabularyStats(
        vocab_size=len(encoder.ids),
        merges=len(merges_of(backend)) if backend else None,
        special_tokens=tuple(encoder.tokens[id_] for id_ in sorted(encoder.special_ids)),
        language_tags=tuple(tags_of(backend).values() if backend else ()),
        byte_tokens=fallback_bytes + parts_of_characters,
        single_characters=single,
        subwords=len(lengths) - single,
        mean_token_length=fmean(lengths.values() or [0]),
        shortest_token=min(lengths, key=lengths.__getitem__, default=""),
        longest_token=max(lengths, key=lengths.__getitem__, default=""),
        symbols=tuple(symbols_of(backend) if backend else ()),
    )


def reserved_ids(encoder: Encoder) -> list[int]:
    """Return the IDs of specials, tags, symbols and bytes. After an edit they can be anywhere."""
    backend = encoder.backend
    named = {*tags_of(backend).values(), *symbols_of(backend)} if backend else set()
    ids = [
        id_ for token, id_ in encoder.ids.items() if token in named or BYTE_LIKE.fullmatch(token)
    ]
    return [*encoder.special_ids, *ids]


def _lengths(tokens: Sequence[str], encoder: Encoder) -> dict[str, int]:
    """Return the length of each token that spells whole characters, without its word marker.

    A marker alone counts as one.
    """
    backend = encoder.backend
    if backend and any(step["type"] == "ByteLevel" for step in steps_of(backend.decoder)):
        decoder = decoders.ByteLevel()
        texts = {token: decoder.decode([token]).removeprefix(" ") for token in tokens}
        return {token: len(text) or 1 for token, text in texts.items() if "\ufffd" not in text}
    prefix = getattr(backend and backend.model, "continuing_subword_prefix", None) or WORD_START
    return {
        token: len(token.removeprefix(prefix).removesuffix(WORD_END).removesuffix(END_SYMBOL)) or 1
        for token in tokens
    }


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


def vocabulary_table(tokenizer: Opened) -> Table:
    """Return a table of the joint vocabulary, or of the source beside the target."""
    source, target = tokenizer.of("src"), tokenizer.of("tgt")
    # OPUS-MT cuts each side in a way of its own, but numbers both with one vocabulary.
    sides = {"joint": source} if source.ids is target.ids else {"source": source, "target": target}
    ours = tokenizer.data.vocabularies().values() if tokenizer.data else ()
    note = " ".join(dict.fromkeys(vocabulary.note for vocabulary in ours if vocabulary.note))
    return _table({name: _vocabulary_stats(encoder) for name, encoder in sides.items()}, note)


def _table(columns: Mapping[str, VocabularyStats], note: str = "") -> Table:
    """Return a table with a column for each vocabulary, and only the rows that one fills."""
    rows: dict[str, Callable[[VocabularyStats], str]] = {
        "Vocabulary size": lambda s: f"{s.vocab_size:,}",
        "Merges": lambda s: "" if s.merges is None else f"{s.merges:,}",
        "Special tokens": lambda s: _listed(s.special_tokens),
        "Language tags": lambda s: _listed(s.language_tags),
        "Symbols": lambda s: _listed(s.symbols),
        "Byte tokens": lambda s: f"{s.byte_tokens:,}" if s.byte_tokens else "",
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


@dataclass(frozen=True, repr=False)
class Segmentation:
    """Holds the pieces and IDs of a sentence. An unknown piece is the text that it stands for."""

    pieces: tuple[str, ...]
    ids: tuple[int, ...]
    text: str
    unknown_id: int | None

    def __repr__(self) -> str:
        pairs = zip(self.pieces, self.ids, strict=True)
        pieces = [f"<unk:{piece}>" if id_ == self.unknown_id else piece for piece, id_ in pairs]
        return Table(["piece", *pieces], [["ID", *map(str, self.ids)]]).text()

    def _repr_html_(self) -> str:
        spans = []
        for piece, id_, colour in zip(self.pieces, self.ids, itertools.cycle(_COLOURS)):
            style, label = f"background:{colour}", str(id_)
            if id_ == self.unknown_id:
                style, label = _UNKNOWN, f"&lt;unk&gt; {id_}"
            spans.append(
                f'<span style="{_PIECE}{style}">{escape(visible(piece))}<small dir="ltr" '
                f'style="display:block;opacity:.7;font-size:.7em">{label}</small></span>'
            )
        return f'<div dir="{self._direction()}" style="line-height:1.35">{"".join(spans)}</div>'

    def _direction(self) -> str:
        """Return the direction in which most of the letters are written, as HTML names it."""
        classes = [unicodedata.bidirectional(char) for char in self.text]
        return "rtl" if classes.count("R") + classes.count("AL") > classes.count("L") else "ltr"


def segment(encoder: Encoder, text: str) -> Segmentation:
    """Cut `text` into pieces. Only `tokenizers` can say which text an unknown token stands for."""
    if encoder.backend:
        encoding = encoder.backend.encode(text, add_special_tokens=False)
        ids, tokens = encoding.ids, zip(encoding.tokens, encoding.offsets, strict=True)
        pieces = [
            text[start:stop] if id_ == encoder.unknown_id else token
            for id_, (token, (start, stop)) in zip(ids, tokens, strict=True)
        ]
    else:
        (ids,) = encoder.encode_lines([text])
        pieces = [encoder.tokens[id_] for id_ in ids]
    return Segmentation(tuple(pieces), tuple(ids), text, encoder.unknown_id)
