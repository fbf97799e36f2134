"""Edits a tokenizer of our own two classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from mtvocab.analysis.edits import Effect, effects_by_frequency
from mtvocab.core.backend import tokens_of
from mtvocab.core.folder import vocabulary_digest
from mtvocab.core.renumbering import edited, role_to_edit
from mtvocab.core.vocabulary import Role, TokenizerData, Vocabulary
from mtvocab.corpus.corpora import Corpus
from mtvocab.editing.editor import Editor, Shrunk
from mtvocab.models.adapting import adapt_to_ours, require_adaptable
from mtvocab.models.fit import Needs
from mtvocab.opening import Encoder, of_ours
from mtvocab.training.extension import Extension, extend
from mtvocab.training.growing import NewText
from mtvocab.training.shrinking import Shrinking, shrink


class OurEditor(Editor):
    """Edits one vocabulary of `data`. `wrap` turns data into a tokenizer of the user's class."""

    def __init__(
        self,
        data: TokenizerData,
        side: Role | None,
        wrap: Callable[[TokenizerData], Any] = lambda data: data,
    ) -> None:
        self.data, self._side, self._wrap = data, side, wrap
        self._role = role_to_edit(data, side)
        self.tokens = tokens_of(self._vocabulary.backend)

    @property
    def _vocabulary(self) -> Vocabulary:
        return self.data.of(self._role)

    @property
    def tokenizer(self) -> Any:
        return self._wrap(self.data)

    def extended(self, text: NewText, wanted: Extension) -> Self:
        return self._with(extend(self._vocabulary, text, wanted))

    def shrunk(self, corpora: Sequence[Corpus], wanted: Shrinking) -> Shrunk:
        new = shrink(self._vocabulary, corpora, wanted)
        return Shrunk(self._with(new), lossless=bool(new.token_counts))

    def _with(self, vocabulary: Vocabulary) -> Self:
        new = type(self)(edited(self.data, self._role, vocabulary), self._side, self._wrap)
        if self._vocabulary.original_ids:
            new.notes = [
                "Its original_ids lead to the tokenizer before this edit. Those that lead further "
                "back are [old.original_ids[i] for i in new.original_ids]."
            ]
        return new

    def require_adaptable(self, model: Any) -> None:
        require_adaptable(model, Needs.of(self.data))

    def adapt(self, model: Any, old: Self, start_from: Mapping[str, str]) -> Any:
        return adapt_to_ours(model, old.data, self.data, start_from)

    def cutters(self) -> Mapping[str, Encoder]:
        return {"": of_ours(TokenizerData(self._vocabulary)).source}

    def effects_by_frequency(self, new: Self) -> Mapping[str, Effect]:
        return effects_by_frequency(self._vocabulary, new._vocabulary.backend)

    def record(self, parent: Self, edit: Mapping[str, Any]) -> None:
        made_from = {"parent_digest": vocabulary_digest(parent._vocabulary.backend), **edit}
        self.data = edited(self.data, self._role, replace(self._vocabulary, made_from=made_from))
