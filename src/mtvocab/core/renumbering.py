"""The one place where IDs change, so that frequencies and `original_ids` always follow them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from tokenizers import Tokenizer, models

from mtvocab._support.arrays import Counts
from mtvocab.core.backend import merges_of, tokens_of, with_tokens
from mtvocab.core.standard import standardise
from mtvocab.core.vocabulary import ROLES, Role, TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, UsageError
from mtvocab.specials import UNK_ID


def renumbered(
    backend: Tokenizer, old_ids: Sequence[int], old_counts: Mapping[str, Counts] | None = None
) -> Vocabulary:
    """A vocabulary whose first tokens had `old_ids`, by which `old_counts` go. The rest are new."""
    counts = {language: by_id[list(old_ids)] for language, by_id in (old_counts or {}).items()}
    return padded_to_size(Vocabulary(backend, original_ids=list(old_ids), token_counts=counts))


def padded_to_size(vocabulary: Vocabulary, size: int | None = None) -> Vocabulary:
    """Account for tokens that were appended: each leads to the old `<unk>`, and never occurred."""
    size, ids = size or vocabulary.backend.get_vocab_size(), vocabulary.original_ids
    counts = {name: np.pad(n, (0, size - len(n))) for name, n in vocabulary.token_counts.items()}
    ids = ids and ids + [ids[UNK_ID]] * (size - len(ids))
    return replace(vocabulary, original_ids=ids, token_counts=counts)


def without(vocabulary: Vocabulary, dropped: Collection[int]) -> Vocabulary:
    """Close the gaps that `dropped` leave.

    A dropped token's occurrences go to its two parts.
    """
    backend, dropped = vocabulary.backend, set(dropped)
    ids, tokens = backend.get_vocab(), tokens_of(backend)
    merges = {(a, b): (ids[a + b], ids[a], ids[b]) for a, b in merges_of(backend)}
    counts = undo_merges(vocabulary.token_counts, [m for m in merges.values() if m[0] in dropped])
    kept = [id_ for id_ in range(len(tokens)) if id_ not in dropped]
    remaining = [merge for merge, involved in merges.items() if dropped.isdisjoint(involved)]
    smaller = standardise(with_tokens(backend, [tokens[id_] for id_ in kept], remaining))
    new = renumbered(smaller, kept, counts)
    return replace(
        vocabulary, backend=new.backend, original_ids=kept, token_counts=new.token_counts
    )


def undo_merges(
    token_counts: Mapping[str, Counts], merges: Sequence[tuple[int, int, int]]
) -> dict[str, Counts]:
    """The frequencies if the last `merges`, each a token's ID and its parts', had not been made.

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


def require_editable(backend: Tokenizer) -> None:
    plain = isinstance(backend.model, models.BPE) and not backend.model.continuing_subword_prefix
    if not plain or backend.pre_tokenizer is None:
        raise MtvocabError(
            f"This {type(backend.model).__name__} model is no plain BPE over words, so it cannot "
            "be edited. Train a new vocabulary, and carry the model over with adapt_model."
        )


def role_to_edit(data: TokenizerData, side: Role | None) -> Role:
    if side is None and not data.separate_target:
        return "src"
    if side is None or side not in ROLES:
        raise UsageError("Say which vocabulary to edit: side is 'src' or 'tgt'.")
    if not data.separate_target:
        raise UsageError("The vocabulary is joint, so an edit reaches both sides. Leave side out.")
    return side


def edited(data: TokenizerData, role: Role, new: Vocabulary) -> TokenizerData:
    """`data` with one vocabulary replaced. The other's `original_ids` lead to itself."""
    if not data.separate_target:
        return replace(data, source=new)
    other = data.target if role == "src" else data.source
    other = replace(other, original_ids=list(range(other.backend.get_vocab_size())))
    source, target = (new, other) if role == "src" else (other, new)
    return replace(data, source=source, separate_target=target)
