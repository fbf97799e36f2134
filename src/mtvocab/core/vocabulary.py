"""Holds a tokenizer as plain data, for the layers that work without `transformers`.

The IDs of a vocabulary are changed only here, so that its frequencies and `original_ids` follow.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

import numpy as np
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab.core import subwords
from mtvocab.core.backend import merges_of, tokens_of
from mtvocab.core.standard import Framing, Template, standardise
from mtvocab.errors import MtvocabError, UsageError, who_takes_any_tokenizer
from mtvocab.settings import PairOptions, Settings
from mtvocab.specials import UNK_ID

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
            "text_target=rows['tgt']), batched=True). " + who_takes_any_tokenizer()
        )
    if not is_ours(tokenizer):
        raise MtvocabError(
            f"Expected a JointBPETokenizer or a TranslationTokenizer, not a "
            f"{type(tokenizer).__name__}. Open saved files with JointBPETokenizer.load(path)."
        )
    return tokenizer._data()


def renumbered(
    backend: Tokenizer, old_ids: Sequence[int], old_counts: Mapping[str, Counts] | None = None
) -> Vocabulary:
    """Return the vocabulary of `backend`, whose first tokens had `old_ids`. The rest are new.

    `old_counts` are frequencies by old ID.
    """
    counts = {language: by_id[list(old_ids)] for language, by_id in (old_counts or {}).items()}
    return padded_to_size(Vocabulary(backend, original_ids=list(old_ids), token_counts=counts))


def padded_to_size(vocabulary: Vocabulary, size: int | None = None) -> Vocabulary:
    """Give each appended token a frequency of 0, and the original ID of `<unk>`."""
    size, ids = size or vocabulary.backend.get_vocab_size(), vocabulary.original_ids
    counts = {name: np.pad(n, (0, size - len(n))) for name, n in vocabulary.token_counts.items()}
    ids = ids and ids + [ids[UNK_ID]] * (size - len(ids))
    return replace(vocabulary, original_ids=ids, token_counts=counts)


def without(vocabulary: Vocabulary, dropped: Collection[int]) -> Vocabulary:
    """Drop some IDs, and close the gaps. A merged token's occurrences go to its two parts."""
    backend, dropped = vocabulary.backend, set(dropped)
    ids, tokens = backend.get_vocab(), tokens_of(backend)
    merges = [(ids[left + right], ids[left], ids[right]) for left, right in merges_of(backend)]
    counts = undo_merges(vocabulary.token_counts, [m for m in merges if m[0] in dropped])
    kept = [id_ for id_ in range(len(tokens)) if id_ not in dropped]
    smaller = standardise(subwords.without_tokens(backend, {tokens[id_] for id_ in dropped}))
    counts = {language: by_id[kept] for language, by_id in counts.items()}
    return replace(vocabulary, backend=smaller, original_ids=kept, token_counts=counts)


def undo_merges(
    token_counts: Mapping[str, Counts], merges: Sequence[tuple[int, int, int]]
) -> dict[str, Counts]:
    """Return the frequencies that there would be if the last `merges` had not been made.

    A merge is three IDs: that of its token, and those of its two parts.

    >>> undo_merges({"de": np.array([1, 0, 5])}, [(2, 0, 1)])["de"].tolist()
    [6, 5, 0]
    """
    by_language = {language: counts.tolist() for language, counts in token_counts.items()}
    for counts in by_language.values():
        for id_, left, right in reversed(merges):
            counts[left] += counts[id_]
            counts[right] += counts[id_]
            counts[id_] = 0
    return {language: np.array(counts, np.int64) for language, counts in by_language.items()}


def role_to_edit(data: TokenizerData, side: Role | None) -> Role:
    """Check that `side` is given for separate vocabularies, and only for those."""
    if side is None and not data.separate_target:
        return "src"
    if side is None or side not in ROLES:
        raise UsageError("Say which vocabulary to edit: side is 'src' or 'tgt'.")
    if not data.separate_target:
        raise UsageError("The vocabulary is joint, so an edit reaches both sides. Leave side out.")
    return side


def edited(data: TokenizerData, role: Role, new: Vocabulary) -> TokenizerData:
    """Return `data` with one vocabulary replaced. The other's `original_ids` lead to itself."""
    if not data.separate_target:
        return replace(data, source=new)
    other = data.target if role == "src" else data.source
    other = replace(other, original_ids=list(range(other.backend.get_vocab_size())))
    source, target = (new, other) if role == "src" else (other, new)
    return replace(data, source=source, separate_target=target)
