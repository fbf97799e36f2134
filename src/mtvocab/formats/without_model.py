"""Builds a backend from a vocabulary file alone: exact for words, approximate for subwords."""

import math
from collections.abc import Sequence
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from mtvocab.core.pipeline import end_symbol_steps
from mtvocab.core.standard import standardise
from mtvocab.formats.sniffing import many
from mtvocab.formats.subword_nmt import respell
from mtvocab.formats.token_lists import SPECIAL_NAMES, cut_specials, numbered
from mtvocab.specials import (
    BYTE_TOKENS,
    END_SYMBOL,
    ESCAPE,
    SPECIAL_TOKENS,
    UNK_ID,
    UNK_TOKEN,
    WORD_START,
)


def from_words(rows: Sequence[str], *, any_space: bool) -> Tokenizer:
    """Build a backend that looks whole words up.

    Only a plain space parts words, so a token may hold a tab or a no-break space. With
    `any_space`, all that Python takes for whitespace does.
    """
    vocab = {token: id_ for id_, token in enumerate(numbered(rows))}
    backend = Tokenizer(models.WordLevel(vocab, UNK_TOKEN))
    backend.normalizer = normalizers.Sequence(
        [
            *([normalizers.Replace(Regex(r"[\s\x1c-\x1f]"), " ")] if any_space else []),
            normalizers.Replace(Regex(r"\A[\t-\r ]+|[\t-\r ]+\z"), ""),
            # A word that spells one of our specials stays text.
            normalizers.Replace(Regex(f"(?<![^ ])<(?={SPECIAL_NAMES}(?![^ ]))"), ESCAPE),
        ]
    )
    backend.pre_tokenizer = pre_tokenizers.Split(" ", "removed")
    backend.decoder = decoders.Sequence(
        [decoders.Replace(ESCAPE, "<"), decoders.WordPiece(ESCAPE, cleanup=False)]
    )
    return standardise(backend)


def from_frequencies(rows: Sequence[str], counts: Sequence[int], marker: str) -> Tokenizer:
    """Build a unigram model of subword rows: without merges, the likeliest cut is the best guess.

    `marker` is `WORD_START`, or the joiner of the pieces whose word goes on.
    """
    joiner = None if marker == WORD_START else marker
    tokens = numbered(respell(row, joiner, END_SYMBOL) if joiner else row for row in rows)
    total = sum(counts) + len(counts)
    scores = [math.log((count + 1) / total) for count in (*[0] * len(SPECIAL_TOKENS), *counts)]
    byte_fallback = set(rows).issuperset(BYTE_TOKENS)
    backend = Tokenizer(
        models.Unigram(list(zip(tokens, scores, strict=True)), UNK_ID, byte_fallback)
    )
    splitting: list[Any] = [pre_tokenizers.WhitespaceSplit()]
    if joiner:
        backend.normalizer = normalizers.Sequence(end_symbol_steps())
        backend.decoder = decoders.BPEDecoder(END_SYMBOL)
    elif many(row[1:].endswith(WORD_START) for row in rows):  # the marker follows a word
        backend.normalizer = normalizers.Replace(Regex(r"(?<=\S)(?!\S)"), WORD_START)
        backend.decoder = decoders.BPEDecoder(WORD_START)
    else:
        backend.normalizer = normalizers.NFKC()  # SentencePiece's default
        splitting.append(pre_tokenizers.Metaspace(WORD_START))
        backend.decoder = decoders.Sequence(
            [decoders.ByteFallback(), decoders.Metaspace(WORD_START)]
        )
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [*splitting, cut_specials(bytes_too=byte_fallback)]
    )
    return standardise(backend)
