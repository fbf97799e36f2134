"""Builds a backend from a vocabulary file alone: exact for words, approximate for subwords."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from mtvocab.core.pipeline import build_backend, end_symbol_steps
from mtvocab.core.standard import standardise
from mtvocab.formats.sentencepiece.writing import from_piece
from mtvocab.formats.subword_nmt import respell
from mtvocab.formats.token_lists import SPECIAL_NAMES, cut_specials, every_split, numbered
from mtvocab.settings import TextSettings
from mtvocab.specials import (
    BYTE_TOKENS,
    END_SYMBOL,
    ESCAPE,
    SPECIAL_TOKENS,
    UNK_ID,
    UNK_TOKEN,
    WORD_END,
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


def from_merge_order(rows: Sequence[str]) -> Tokenizer:
    """Rebuild an export of ours from its tokens, which are in the order of their merges.

    Its settings are lost, so they are guessed from the tokens, or else taken to be the defaults.
    """
    suffix = sum(row.endswith(WORD_START) for row in rows) > 1
    # Only the tags come before the single characters.
    leading = itertools.takewhile(lambda row: WORD_START in row and len(row) > 2, rows)
    has_bytes = set(rows).issuperset(BYTE_TOKENS)
    settings = TextSettings.parse(
        {
            "word_marker": "suffix" if suffix else "prefix",
            "split_punctuation": False,
            "byte_fallback": has_bytes,
            "escapes_marker": has_bytes,
            "language_tags": [row.strip(WORD_START) for row in leading],
            "keep_unicode_spaces": True,
            "lowercase": all(row == row.lower() for row in rows if row not in BYTE_TOKENS),
        }
    )
    tokens = numbered(from_piece(row, settings) for row in rows)
    learned = tokens[len(settings.reserved_tokens) :]
    merges = every_split(learned, lambda token: len(token.removesuffix(WORD_END)))
    return build_backend(settings, tokens, merges)
