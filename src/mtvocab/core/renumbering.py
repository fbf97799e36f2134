"""Changes the IDs of a vocabulary. It is done only here, so that its other data always follow."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab.core import subwords
from mtvocab.core.backend import merges_of, tokens_of
from mtvocab.core.standard import standardise
from mtvocab.core.vocabulary import ROLES, Role, TokenizerData, Vocabulary
from mtvocab.errors import UsageError
from mtvocab.specials import UNK_ID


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
