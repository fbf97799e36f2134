"""A tokenizer as plain data, for the layers that work without `transformers`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab.core.standard import Template
from mtvocab.errors import MtvocabError
from mtvocab.settings import Settings

# A language is a name for some text, and there can be hundreds. A model has only these two roles.
Role = Literal["src", "tgt"]
ROLES: tuple[Role, Role] = ("src", "tgt")


@dataclass(frozen=True)
class Vocabulary:
    """Tokens with their pipeline, and what is known of their origin.

    Nobody changes `backend`, so copies can share its model.
    """

    backend: Tokenizer
    settings: Settings | None = None  # None unless it was trained here
    thinned: bool = False
    note: str | None = None  # a caveat that travels with the files
    original_ids: list[int] | None = None
    token_counts: Mapping[str, Counts] = field(default_factory=dict)  # by language, then by ID
    corpus: Mapping[str, Any] = field(default_factory=dict)  # sizes by language, for people to read
    made_from: Mapping[str, Any] = field(default_factory=dict)  # the parent and the text of an edit


@dataclass(frozen=True)
class TokenizerData:
    """All that a tokenizer or its folder holds: one vocabulary or two, and how they are used."""

    source: Vocabulary
    separate_target: Vocabulary | None = None
    template: Template = "bos_eos"  # of the source
    options: Mapping[str, Any] = field(default_factory=dict)  # for `transformers`
    tgt_lang: str | None = None  # whose tag starts a source, unless a call names another

    @property
    def target(self) -> Vocabulary:
        return self.separate_target or self.source

    def vocabularies(self) -> dict[str, Vocabulary]:
        """Each vocabulary once, under the name by which people know it."""
        if self.separate_target:
            return {"source": self.source, "target": self.separate_target}
        return {"joint": self.source}

    def of(self, role: Role) -> Vocabulary:
        return {"src": self.source, "tgt": self.target}[role]


class AnyTokenizer(Protocol):
    """Either tokenizer class, as the layers below `hf` see it."""

    def _data(self) -> TokenizerData: ...


def data_of(tokenizer: AnyTokenizer) -> TokenizerData:
    if not hasattr(tokenizer, "_data"):
        raise MtvocabError(
            f"Expected a JointBPETokenizer or a TranslationTokenizer, not a "
            f"{type(tokenizer).__name__}. Open saved files with JointBPETokenizer.load(path)."
        )
    return tokenizer._data()
