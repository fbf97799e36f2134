"""A SentencePiece model as a backend."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2 as proto
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from mtvocab.core.backend import standardise
from mtvocab.core.pipeline import bpe_model, build_backend
from mtvocab.errors import MtvocabError, damaged
from mtvocab.formats.sentencepiece.writing import Piece, from_piece, read_note
from mtvocab.formats.token_lists import cut_specials, every_split, numbered, pieces_in, require_fit
from mtvocab.specials import BYTE_TOKENS, ESCAPE, UNK_ID, WORD_START

_NEVER = -10_000.0  # the unigram score of a token that must lose to any other segmentation
_REQUIRED = {
    "normalizer_spec": {
        "add_dummy_prefix": True,
        "remove_extra_whitespaces": True,
        "escape_whitespaces": True,
    },
    "trainer_spec": {"split_by_whitespace": True, "treat_whitespace_as_suffix": False},
}


def from_sentencepiece(data: bytes, path: Path, rows: Sequence[str] = ()) -> Tokenizer:
    """`rows` come first, for a toolkit that numbers the pieces in its own way."""
    try:
        model = proto.ModelProto.FromString(data)
    except DecodeError:
        raise damaged(path, "it starts as a SentencePiece model, but is none") from None
    text_pieces = (p.piece for p in model.pieces if p.type in (Piece.NORMAL, Piece.USER_DEFINED))
    known = set().union(WORD_START, *text_pieces)
    runs = [row for row in rows if known.isdisjoint(row)]  # of characters that the model lacks
    require_fit(rows, {*runs, *(piece.piece for piece in model.pieces)}, path)
    if note := read_note(model):
        settings, merges = note
        tokens = [from_piece(row, settings) for row in rows]
        needed = [*settings.reserved_tokens, *pieces_in(merges)]
        return build_backend(settings, numbered(tokens, needed), merges)

    _refuse_unusual(model, path)
    scores = {piece.piece: piece.score for piece in model.pieces if piece.type == Piece.NORMAL}
    symbols = [piece.piece for piece in model.pieces if piece.type == Piece.USER_DEFINED]
    byte_fallback = model.trainer_spec.byte_fallback
    tokens = numbered(rows, [*scores, *symbols, *(BYTE_TOKENS if byte_fallback else ())])

    charsmap = model.normalizer_spec.precompiled_charsmap
    normalizing: list[Any] = [normalizers.Precompiled(charsmap)] if charsmap else []
    whole = [_any_of(symbols)] if symbols else []  # what must become a single token
    if not byte_fallback:
        # SentencePiece makes one piece of a run of characters that it does not know, and EOLE
        # looks that piece up. So a run is a row of the vocabulary, or else a single `<unk>`.
        unknown = f"[^\\s{''.join(map(_escape, sorted(known)))}]"
        unlisted = f"(?<!{unknown})(?!{_any_of([*runs, ESCAPE])}(?!{unknown})){unknown}+"
        normalizing.append(normalizers.Replace(Regex(unlisted), ESCAPE))
        whole.append(f"{unknown}+")

    if model.trainer_spec.model_type == proto.TrainerSpec.BPE:
        merges = every_split(sorted(scores, key=lambda piece: -scores[piece]))
        backend = Tokenizer(
            bpe_model(tokens, merges, byte_fallback=byte_fallback, ignore_merges=bool(whole))
        )
    else:
        scores |= dict.fromkeys(symbols, 0.0)
        vocab = [(token, scores.get(token, _NEVER)) for token in tokens]
        backend = Tokenizer(models.Unigram(vocab, UNK_ID, byte_fallback))
    backend.normalizer = normalizers.Sequence(normalizing)
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.WhitespaceSplit(),
            pre_tokenizers.Metaspace(WORD_START),
            *([pre_tokenizers.Split(Regex("|".join(whole)), "isolated")] if whole else []),
            cut_specials(),
        ]
    )
    decoding: list[Any] = [decoders.ByteFallback()] if byte_fallback else []
    backend.decoder = decoders.Sequence([*decoding, decoders.Metaspace(WORD_START)])
    return standardise(backend)


def _refuse_unusual(model: Any, path: Path) -> None:
    unusual = [
        f"{key}={not usual}"
        for part, keys in _REQUIRED.items()
        for key, usual in keys.items()
        if getattr(getattr(model, part), key) != usual
    ]
    if model.trainer_spec.model_type not in (proto.TrainerSpec.BPE, proto.TrainerSpec.UNIGRAM):
        unusual.append("a word or character model")
    if unusual:
        raise MtvocabError(
            f"{path}: cannot be reproduced: it has {', '.join(unusual)}. "
            "Import without the model for an approximate tokenizer."
        )


def _any_of(texts: Iterable[str]) -> str:
    longest_first = sorted(texts, key=len, reverse=True)
    return f"(?:{'|'.join(''.join(map(_escape, text)) for text in longest_first)})"


def _escape(char: str) -> str:
    return char if re.fullmatch(r"\w", char) else f"\\x{{{ord(char):X}}}"
