"""A SentencePiece model as a backend."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import sentencepiece
from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2 as proto
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from mtvocab.core.backend import any_of
from mtvocab.core.pipeline import bpe_model, build_backend
from mtvocab.core.standard import standardise
from mtvocab.errors import MtvocabError, damaged
from mtvocab.formats.measuring import measure
from mtvocab.formats.sentencepiece.normalizing import normalizer, unknown_character
from mtvocab.formats.sentencepiece.writing import Piece, from_piece, read_note
from mtvocab.formats.token_lists import cut_specials, every_split, numbered, pieces_in, require_fit
from mtvocab.specials import BYTE_TOKENS, ESCAPE, SPECIAL_TOKENS, UNK_ID, WORD_START

_NEVER = -10_000.0  # the unigram score of a token that must lose to any other segmentation
_REQUIRED = {
    "normalizer_spec": {
        "add_dummy_prefix": True,
        "remove_extra_whitespaces": True,
        "escape_whitespaces": True,
    },
    "trainer_spec": {"split_by_whitespace": True, "treat_whitespace_as_suffix": False},
}


class SentencePieceModel:
    """A model file, with SentencePiece's own reading of it."""

    def __init__(self, data: bytes, path: Path) -> None:
        self.path = path
        try:
            self._model = proto.ModelProto.FromString(data)
            self._processor = sentencepiece.SentencePieceProcessor(model_proto=data)
        except (DecodeError, RuntimeError, ValueError):
            raise damaged(path, "it is not a whole SentencePiece model") from None
        if not self._model.HasField("normalizer_spec"):  # it follows the pieces
            raise damaged(path, "it is not a whole SentencePiece model")
        self.pieces: list[str] = [piece.piece for piece in self._model.pieces]

    def special_ids(self) -> list[int | None]:
        """Of padding, unknown, start and end; `None` for one that the model lacks."""
        own = self._processor
        ids = (own.pad_id(), own.unk_id(), own.bos_id(), own.eos_id())
        return [id_ if id_ >= 0 else None for id_ in ids]

    def backend(self, rows: Sequence[str], others: Collection[str] = ()) -> Tokenizer:
        """IDs from 4 on are `rows`, then the pieces that they lack.

        `others` are rows that need not come from this model.
        """
        known = {WORD_START}.union(*self._of_type(Piece.NORMAL))
        known.update(piece for piece in self._of_type(Piece.USER_DEFINED) if len(piece) == 1)
        pieces = set(self.pieces)
        # SentencePiece makes one piece of a run of characters that it does not know. A toolkit
        # with a vocabulary of its own looks that piece up, and may find it.
        runs = [row for row in rows if row not in pieces and known.isdisjoint(row)]
        require_fit([row for row in rows if row not in others], {*runs, *pieces}, self.path)
        if note := read_note(self._model, self.path):
            settings, merges = note
            tokens = [from_piece(row, settings) for row in rows]
            needed = [*settings.reserved_tokens, *pieces_in(merges)]
            return build_backend(settings, numbered(tokens, needed), merges)
        self._refuse_unusual()
        runs = [] if self._model.trainer_spec.byte_fallback else runs
        return self._assemble(rows, known, runs, set(others).difference(pieces, runs))

    def measure(self, backend: Tokenizer, rows: Sequence[str]) -> str | None:
        """The caveat, if `backend`, made for `rows`, is not SentencePiece's equal."""
        ids = backend.get_vocab() | {row: id_ for id_, row in enumerate(rows, len(SPECIAL_TOKENS))}

        def theirs(lines: list[str]) -> list[list[int]]:
            encoded = self._processor.encode(lines, out_type=str)
            return [[ids.get(piece, UNK_ID) for piece in line] for line in encoded]

        return measure(backend, self.path, "SentencePiece", theirs)

    def _of_type(self, kind: int) -> dict[str, float]:
        return {piece.piece: piece.score for piece in self._model.pieces if piece.type == kind}

    def _assemble(
        self, rows: Sequence[str], known: set[str], runs: Sequence[str], foreign: set[str]
    ) -> Tokenizer:
        scores, symbols = self._of_type(Piece.NORMAL), list(self._of_type(Piece.USER_DEFINED))
        byte_fallback = self._model.trainer_spec.byte_fallback
        is_bpe = self._model.trainer_spec.model_type == proto.TrainerSpec.BPE
        whole = _whole_pieces(symbols, known, runs)
        # Text must not find a foreign row. BPE could if it looks whole pieces up, and a unigram
        # model would prefer it to <unk>. Such rows keep their IDs under another spelling.
        hidden = {row for row in foreign if (whole if is_bpe else not known.issuperset(row))}
        spelled = (ESCAPE + row if row in hidden else row for row in rows)
        tokens = numbered(spelled, [*scores, *symbols, *(BYTE_TOKENS if byte_fallback else ())])

        if is_bpe:
            merges = every_split(sorted(scores, key=lambda piece: -scores[piece]))
            options = {"byte_fallback": byte_fallback, "ignore_merges": bool(whole)}
            backend = Tokenizer(bpe_model(tokens, merges, fuse_unk=True, **options))
        else:
            scores |= dict.fromkeys(symbols, 0.0)
            vocab = [(token, scores.get(token, _NEVER)) for token in tokens]
            backend = Tokenizer(models.Unigram(vocab, UNK_ID, byte_fallback))
        charsmap = self._model.normalizer_spec.precompiled_charsmap
        backend.normalizer = normalizer(charsmap, symbols, known, runs)
        controls = self._of_type(Piece.CONTROL).keys() & set(rows)
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.WhitespaceSplit(),
                pre_tokenizers.Metaspace(WORD_START),
                *([pre_tokenizers.Split(Regex(whole), "isolated")] if whole else []),
                cut_specials(bytes_too=byte_fallback, controls=controls),
            ]
        )
        decoding: list[Any] = [decoders.Replace(ESCAPE, "")] if hidden else []
        decoding += [decoders.ByteFallback()] if byte_fallback else []
        backend.decoder = decoders.Sequence([*decoding, decoders.Metaspace(WORD_START)])
        return standardise(backend)

    def _refuse_unusual(self) -> None:
        unusual = [
            f"{key}={not usual}"
            for part, keys in _REQUIRED.items()
            for key, usual in keys.items()
            if getattr(getattr(self._model, part), key) != usual
        ]
        spec = proto.TrainerSpec
        if self._model.trainer_spec.model_type not in (spec.BPE, spec.UNIGRAM):
            unusual.append("a word or character model")
        if unusual:
            raise MtvocabError(
                f"{self.path}: cannot be reproduced: it has {', '.join(unusual)}. Import its "
                "tokenizer.json if there is one, or a vocabulary file without the model for an "
                "approximate tokenizer."
            )


def _whole_pieces(symbols: Sequence[str], known: Collection[str], runs: Sequence[str]) -> str:
    """A pattern for what must become a single token; empty if nothing must."""
    patterns = [any_of(symbols)] if symbols else []
    if runs:
        before_no_symbol = f"(?!{any_of(symbols)})" if symbols else ""
        patterns.append(f"(?:{before_no_symbol}{unknown_character(known)})+")
    return "|".join(patterns)
