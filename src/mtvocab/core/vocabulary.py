"""A tokenizer as plain data, for the layers that work without `transformers`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, Self

from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab.core.standard import Framing, Template
from mtvocab.errors import MtvocabError
from mtvocab.settings import PairOptions, Settings

# A language is a name for some text, and there can be hundreds. A model has only these two roles.
Role = Literal["src", "tgt"]
ROLES: tuple[Role, Role] = ("src", "tgt")


@dataclass(frozen=True)
class Vocabulary:
    """Holds tokens with their pipeline, and what is known of their origin.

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
    from_later_release: Mapping[str, Any] = field(default_factory=dict)  # saved again as it came


@dataclass(frozen=True)
class TokenizerData:
    """Holds all that a tokenizer or its folder has: one vocabulary or two, and their use.

    A `JointBPETokenizer` is no pair. It puts `<bos>` and `<eos>` around every text, and only
    remembers `framing` and `tgt_lang` for the pair that may be made of it.
    """

    source: Vocabulary
    separate_target: Vocabulary | None = None
    framing: Framing = field(default_factory=Framing)
    options: Mapping[str, Any] = field(default_factory=dict)  # for `transformers`
    tgt_lang: str | None = None  # whose tag starts a source, unless a call names another
    is_pair: bool = True
    has_model: bool = False  # whether it was read from beside a model, which learned `framing`

    @classmethod
    def trained(cls, vocabularies: Sequence[Vocabulary], options: PairOptions) -> Self:
        """Return a new pair of one vocabulary, or of a source and a target."""
        source, *target = vocabularies
        limit = options.model_dump(include={"model_max_length"}, exclude_none=True)
        framing = Framing.of(source_eos=options.source_eos)
        return cls(source, target[0] if target else None, framing, limit)

    @property
    def template(self) -> Template:
        """What its `tokenizer.json` puts around a text."""
        return self.framing.source if self.is_pair else "bos_eos"

    @property
    def target(self) -> Vocabulary:
        return self.separate_target or self.source

    def vocabularies(self) -> dict[str, Vocabulary]:
        """Return each vocabulary once, under the name by which people know it."""
        if self.separate_target:
            return {"source": self.source, "target": self.separate_target}
        return {"joint": self.source}

    def of(self, role: Role) -> Vocabulary:
        return {"src": self.source, "tgt": self.target}[role]


class AnyTokenizer(Protocol):
    """Stands for either tokenizer class in the layers below `hf`, which cannot import them."""

    def _data(self) -> TokenizerData: ...


def is_ours(tokenizer: object) -> bool:
    """Say whether an object is of one of our two tokenizer classes, which lie in a higher layer."""
    return hasattr(tokenizer, "_data")


def data_of(tokenizer: AnyTokenizer) -> TokenizerData:
    """Return what one of our tokenizers holds, and refuse anything else."""
    if not is_ours(tokenizer) and hasattr(tokenizer, "save_pretrained"):
        raise MtvocabError(
            f"This is a stock {type(tokenizer).__name__}, but only mtvocab's own classes will do "
            "here. Encode with it as usual: dataset.map(lambda rows: tokenizer(rows['src'], "
            "text_target=rows['tgt']), batched=True). extend_tokenizer, shrink_tokenizer, "
            "adapt_model, compare and verify take it as it is. import_tokenizer converts it, "
            "which changes its IDs."
        )
    if not is_ours(tokenizer):
        raise MtvocabError(
            f"Expected a JointBPETokenizer or a TranslationTokenizer, not a "
            f"{type(tokenizer).__name__}. Open saved files with JointBPETokenizer.load(path)."
        )
    return tokenizer._data()
