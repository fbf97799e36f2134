"""Edits a SentencePiece model, unigram or BPE, so that SentencePiece itself loads the result.

SentencePiece cuts all text that is counted or measured. To choose new pieces, a `tokenizers`
backend with the same pieces stands in for it.
"""

import functools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sentencepiece import sentencepiece_model_pb2 as proto
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from mtvocab._support.arrays import Counts
from mtvocab.core import subwords
from mtvocab.core.backend import any_of, tokens_of
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.corpora import Corpus
from mtvocab.editing.editor import Editor, Shrunk, refuse_side
from mtvocab.errors import MtvocabError, UsageError, quote
from mtvocab.formats.sentencepiece.reading import SentencePieceModel, normalizer
from mtvocab.formats.sentencepiece.writing import Piece, read_note
from mtvocab.formats.token_lists import every_split
from mtvocab.settings import AUTO_TAGS, Settings, tags_for
from mtvocab.specials import WORD_START
from mtvocab.training import shrinking
from mtvocab.training.extension import Extension
from mtvocab.training.growing import NewText, grow


class PieceModel(SentencePieceModel):
    """Holds a SentencePiece model that can be edited. Each edit returns a new one."""

    def __init__(self, data: bytes, path: Path) -> None:
        super().__init__(data, path)
        spec = self.proto.trainer_spec
        self._is_bpe = spec.model_type == proto.TrainerSpec.BPE
        if read_note(self.proto, path):
            raise MtvocabError(
                f"{path}: is an export of mtvocab's. Edit the tokenizer that it was made from, "
                "and export that again."
            )
        if spec.treat_whitespace_as_suffix or not (self._is_bpe or spec.model_type == spec.UNIGRAM):
            raise MtvocabError(
                f"{path}: is a word or character model, or marks the ends of words. Only unigram "
                "and BPE models that mark the starts can be edited. Train a new vocabulary."
            )

    @functools.cached_property
    def stand_in(self) -> Tokenizer:
        """A backend with the same pieces and IDs, which cuts ordinary words as the model does."""
        unknown, bytes_ = self.processor.unk_id(), self.proto.trainer_spec.byte_fallback
        scores, symbols = self.scores_of(Piece.NORMAL), list(self.scores_of(Piece.USER_DEFINED))
        if self._is_bpe:
            merges = every_split(sorted(scores, key=lambda piece: -scores[piece]))
            ids = {piece: id_ for id_, piece in enumerate(self.pieces)}
            options = {"unk_token": self.pieces[unknown], "byte_fallback": bytes_}
            backend = Tokenizer(models.BPE(ids, merges, **options))
        else:
            vocab = [(piece, scores.get(piece, subwords.NEVER)) for piece in self.pieces]
            backend = Tokenizer(models.Unigram(vocab, unknown, bytes_))
        charsmap = self.proto.normalizer_spec.precompiled_charsmap
        backend.normalizer = normalizer(charsmap, symbols, known=(), runs=())
        steps: list[Any] = [pre_tokenizers.Split("\0", "removed")]  # no piece can hold a NUL
        steps += [pre_tokenizers.Metaspace(WORD_START)]
        steps += [pre_tokenizers.Split(Regex(any_of(symbols)), "removed")] if symbols else []
        backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
        return backend

    def encode(self, lines: pa.Array) -> pa.ListArray:
        return pa.array(self.processor.encode(lines.to_pylist()), pa.list_(pa.int32()))

    def count(self, lines: pa.Array) -> Counts:
        """Return how often `lines` use each piece."""
        return np.bincount(self.encode(lines).flatten().to_numpy(), minlength=len(self.pieces))

    def protected(self, keep_alphabet: bool) -> set[str]:
        """Return the pieces that stay whatever the text."""
        not_learned = set(self.pieces).difference(self.scores_of(Piece.NORMAL))
        return not_learned | shrinking.protected_tokens(self.stand_in, keep_alphabet)

    def with_symbols(self, symbols: Sequence[str]) -> Self:
        """Return a model that also has `symbols`, each as one piece wherever it stands."""
        model, old = self._copy(), dict(zip(self.pieces, self.proto.pieces, strict=True))
        for symbol in symbols:
            if symbol not in old:
                model.pieces.add(piece=symbol, score=0, type=Piece.USER_DEFINED)
            elif old[symbol].type != Piece.USER_DEFINED:
                raise UsageError(
                    f"{self.path}: has {quote(symbol)} already, as a piece of another kind, which "
                    "cannot become a symbol without changing old text. Respell it."
                )
        return self._built(model) if symbols else self

    def grown(self, text: NewText, settings: Settings, add: int | None, **sharing: Any) -> Self:
        """Return a model that also has pieces learned from `text`. `sharing` is as for `grow`."""
        backend = grow(self.stand_in, text, settings, add, **sharing).backend
        new = tokens_of(backend)[len(self.pieces) :]
        if self._is_bpe:  # SentencePiece merges by score, so the new merges come last
            last = min(piece.score for piece in self.proto.pieces)
            scores = {piece: last - rank for rank, piece in enumerate(new, 1)}
        else:
            scores = subwords.scores_of(backend)
        model = self._copy()
        for piece in new:
            model.pieces.add(piece=piece, score=scores[piece])
        return self._built(model)

    def without(self, dropped: Collection[str]) -> Self:
        """Return a model without the pieces in the set `dropped`."""
        model = self._copy()
        del model.pieces[:]
        model.pieces.extend(piece for piece in self.proto.pieces if piece.piece not in dropped)
        ids = {piece.piece: id_ for id_, piece in enumerate(model.pieces)}
        for key in ("pad_id", "unk_id", "bos_id", "eos_id"):
            if 0 <= (old := getattr(model.trainer_spec, key)) < len(self.pieces):
                setattr(model.trainer_spec, key, ids.get(self.pieces[old], -1))
        return self._built(model)

    def _copy(self) -> Any:
        # Of the fields that are left behind, one can hold old cuts, which some versions check.
        return proto.ModelProto(**{field.name: value for field, value in self.proto.ListFields()})

    def _built(self, model: Any) -> Self:
        model.trainer_spec.vocab_size = len(model.pieces)
        return type(self)(model.SerializeToString(), self.path)


class PieceEditor(Editor):
    """Edits a lone SentencePiece model. Its tags and symbols are user-defined pieces."""

    def __init__(self, model: PieceModel, side: Role | None = None) -> None:
        refuse_side(side)
        self.model, self.tokens = model, model.pieces

    @property
    def tokenizer(self) -> Any:
        return self.model.processor

    def extended(self, text: NewText, wanted: Extension) -> Self:
        tags = wanted.language_tags
        settings = wanted.settings(tags_for(text.languages) if tags == AUTO_TAGS else tags)
        model = self.model.with_symbols([*settings.language_tags, *settings.symbols])
        return type(self)(model.grown(text, settings, wanted.add))

    def shrunk(self, corpora: Sequence[Corpus], wanted: shrinking.Shrinking) -> Shrunk:
        model = self.model
        counts = shrinking.count_all_ids(corpora, model.encode, len(self.tokens))
        parts, kept = shrinking.parts_of(model.stand_in), model.protected(wanted.keep_alphabet)
        dropped = shrinking.tokens_to_drop(self.tokens, counts, parts, kept, wanted)
        smaller = model.without({self.tokens[id_] for id_ in dropped.ids})
        return Shrunk(type(self)(smaller), dropped.lossless)

    def require_adaptable(self, model: Any) -> None:
        raise UsageError(
            "A lone SentencePiece model does not say how a network numbers its pieces. To carry "
            "a network over, edit the checkpoint that holds both."
        )

    def adapt(self, model: Any, old: Self, start_from: Mapping[str, str]) -> Any:
        self.require_adaptable(model)
