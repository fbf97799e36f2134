"""Defines what an edit needs of a tokenizer, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from mtvocab.analysis.edits import Effect
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import UsageError
from mtvocab.opening import Encoder, open_tokenizer
from mtvocab.training.extension import Extension
from mtvocab.training.growing import NewText
from mtvocab.training.shrinking import Shrinking


class Editor(ABC):
    """Wraps one tokenizer. An edit returns a new editor, and leaves this one as it was."""

    tokens: Sequence[str]  # of the vocabulary that is edited, in ID order
    notes: Sequence[str] = ()  # what a user should know about the edit that made it

    @property
    @abstractmethod
    def tokenizer(self) -> Any:
        """The tokenizer, as its user knows it."""

    @abstractmethod
    def extended(self, text: NewText, wanted: Extension) -> Self:
        """Return the editor of a tokenizer with more tokens."""

    @abstractmethod
    def shrunk(self, corpora: Sequence[Corpus], wanted: Shrinking) -> "Shrunk":
        """Return the editor of a tokenizer with fewer tokens."""

    @abstractmethod
    def require_adaptable(self, model: Any) -> None:
        """Refuse a model that was not trained with this tokenizer, or cannot be carried over."""

    @abstractmethod
    def adapt(self, model: Any, old: Self, start_from: Mapping[str, str]) -> Any:
        """Make `model`, which was trained with the tokenizer of `old`, fit this one."""

    def cutters(self) -> Mapping[str, Encoder]:
        """Return the ways in which the edited vocabulary cuts text. A lone one has no name."""
        return {"": open_tokenizer(self.tokenizer).source}

    def effects_by_frequency(self, new: Self) -> Mapping[str, Effect]:
        """Estimate what shrinking to `new` does to each language whose frequencies are saved."""
        return {}

    def record(self, parent: Self, edit: Mapping[str, Any]) -> None:  # noqa: B027
        """Note that this tokenizer was made from `parent` by `edit`, if its files have a place."""


class Shrunk(NamedTuple):
    """Holds the result of a shrinking."""

    editor: Editor
    lossless: bool  # whether the text is cut as before


def refuse_side(side: Role | None) -> None:
    """Refuse a `side` for a tokenizer that has only one vocabulary."""
    if side is not None:
        raise UsageError("The vocabulary is joint, so an edit reaches both sides. Leave side out.")
