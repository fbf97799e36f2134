"""Adds tokens to a BPE or unigram model, and drops them, inside any pipeline.

The two kinds differ in one thing: BPE records a token as a merge, and unigram with a score. Each
function returns a shallow copy. Added tokens enter the model too, because one that lay outside it
would take the ID of the first new token when the tokenizer is loaded.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from tokenizers import Tokenizer, models

from mtvocab.core.backend import Merge, describe, merges_of, tokens_of, with_model, with_tokens
from mtvocab.errors import MtvocabError

WHOLE = 0.0  # the unigram score of a symbol: no other way to cut it comes close
NEVER = -10_000.0  # that of a token that must lose to any other way


def is_unigram(backend: Tokenizer) -> bool:
    return isinstance(backend.model, models.Unigram)


def require_editable(backend: Tokenizer) -> None:
    """Refuse a model whose tokens are neither merged nor scored."""
    model = backend.model
    if is_unigram(backend) or (
        isinstance(model, models.BPE) and not model.continuing_subword_prefix
    ):
        return
    marks = " that marks the pieces inside a word" if isinstance(model, models.BPE) else ""
    raise MtvocabError(
        f"A {type(model).__name__} model{marks} cannot be extended or shrunk: only unigram and "
        "plain BPE models can. Keep this tokenizer, or train a new vocabulary."
    )


def scores_of(backend: Tokenizer) -> dict[str, float]:
    """Return the score of each token of a unigram model."""
    return dict(describe(backend.model)["vocab"])


def lowest_score(scores: Iterable[float]) -> float:
    """Return the score of the rarest piece. Unknown text is scored by it, so none may go below."""
    return min(score for score in scores if score > NEVER)


def unknown_id(backend: Tokenizer) -> int | None:
    """Return the ID that the model gives to a character that it lacks, if it gives any."""
    if is_unigram(backend):
        return describe(backend.model)["unk_id"]
    return backend.model.unk_token and backend.token_to_id(backend.model.unk_token)


def appended(
    backend: Tokenizer,
    tokens: Iterable[str],
    merges: Sequence[Merge] = (),
    scores: Mapping[str, float] | None = None,
) -> Tokenizer:
    """Return a copy that also has `tokens`, after the old ones, which keep their IDs.

    A unigram token that is not in `scores` gets the lowest score of the model.
    """
    everything = list(dict.fromkeys([*tokens_of(backend), *tokens]))
    if is_unigram(backend):
        return _unigram(backend, everything, scores or {})
    return with_tokens(backend, everything, [*merges_of(backend), *merges])


def without_tokens(backend: Tokenizer, dropped: Collection[str]) -> Tokenizer:
    """Return a copy without the tokens in the set `dropped`, and without their merges."""
    kept = [token for token in tokens_of(backend) if token not in dropped]
    if is_unigram(backend):
        return _unigram(backend, kept, {})
    merges = [
        (left, right)
        for left, right in merges_of(backend)
        if left not in dropped and right not in dropped and left + right not in dropped
    ]
    return with_tokens(backend, kept, merges)


def _unigram(backend: Tokenizer, tokens: Sequence[str], changes: Mapping[str, float]) -> Tokenizer:
    old = describe(backend.model)
    scores = dict(old["vocab"])
    lowest = lowest_score(scores.values())
    vocab = [(token, changes.get(token, scores.get(token, lowest))) for token in tokens]
    unknown = None if old["unk_id"] is None else tokens.index(old["vocab"][old["unk_id"]][0])
    return with_model(backend, models.Unigram(vocab, unknown, old["byte_fallback"]))
