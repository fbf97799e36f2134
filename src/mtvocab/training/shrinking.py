"""Drop tokens from a vocabulary, rarest first, and keep the order of the rest.

Only a token that builds no other can go, and its occurrences then count for its two parts. As long
as only unused tokens go, the text is cut exactly as before.
"""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pydantic import Field
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab._support.threads import map_ahead
from mtvocab.codec.bulk import BulkEncoder, weighted_counts
from mtvocab.core.backend import Merge, merged_tokens, tokens_of, with_tokens
from mtvocab.core.pipeline import symbols_of
from mtvocab.core.renumbering import require_editable, without
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import MtvocabError, UsageError
from mtvocab.settings import Options
from mtvocab.specials import BYTE_LIKE, ESCAPE, WORD_START


class Shrinking(Options):
    vocab_size: int | None = Field(
        None, gt=4, description="tokens to keep (default: all that the text needs)"
    )
    keep_alphabet: bool = Field(
        True, description="--no-keep-alphabet also drops the characters that the text lacks"
    )


def shrink(old: Vocabulary, corpora: Sequence[Corpus], wanted: Shrinking) -> Vocabulary:
    """Go by the frequencies in `corpora`, or else by those of training."""
    require_editable(old.backend)
    if corpora:
        old = replace(old, token_counts=_token_counts(old.backend, corpora))
    elif not old.token_counts:
        raise UsageError("This vocabulary has no saved frequencies. Give the text to shrink it to.")
    counts = np.sum(list(old.token_counts.values()), axis=0)
    if not counts.any():
        raise MtvocabError("There is no text to shrink to: the input is empty or blank.")

    ids = old.backend.get_vocab()
    parts = {ids[token]: (ids[a], ids[b]) for token, (a, b) in _last_merges(old.backend).items()}
    protected = _protected(old, wanted.keep_alphabet)
    order = _drop_order(counts.tolist(), parts, protected)
    lossless = list(itertools.takewhile(lambda dropped: not dropped[1], order))
    excess = len(lossless) if wanted.vocab_size is None else max(len(ids) - wanted.vocab_size, 0)
    if excess > len(order):
        way = ", or drop unused characters (keep_alphabet=False)" if wanted.keep_alphabet else ""
        raise MtvocabError(
            f"vocab_size {wanted.vocab_size} is too small: the reserved tokens and the alphabet "
            f"need {len(ids) - len(order)}. Ask for at least that{way}."
        )
    new = without(old, [id_ for id_, _ in order[:excess]])
    # Where a token in use is gone, its parts can join their neighbours: the counts are estimates.
    return replace(
        new,
        token_counts=new.token_counts if excess <= len(lossless) else {},
        settings=old.settings and old.settings.resolved(vocab_size=len(ids) - excess),
    )


def _token_counts(backend: Tokenizer, corpora: Sequence[Corpus]) -> dict[str, Counts]:
    encoder = BulkEncoder(backend)

    def count(item: tuple[str, pa.Array]) -> tuple[str, Counts]:
        ids = encoder.encode(item[1]).flatten().to_numpy()
        return item[0], np.bincount(ids, minlength=encoder.vocab_size)

    in_lines = [corpus for corpus in corpora if corpus.counted is None]
    blocks = (zip(c.languages, block, strict=True) for c in in_lines for block in c.blocks)
    totals = {name: np.zeros(encoder.vocab_size, np.int64) for c in corpora for name in c.languages}
    for corpus in corpora:
        for column, (words, counts), *_ in corpus.counted or ():
            ids = encoder.encode(words)
            totals[corpus.languages[column]] += weighted_counts(ids, counts, encoder.vocab_size)
    for language, counts in map_ahead(count, itertools.chain.from_iterable(blocks)):
        totals[language] += counts
    return totals


def _last_merges(backend: Tokenizer) -> dict[str, Merge]:
    """The merge that makes each token.

    An imported model lists every split of a token, but only ever meets one: that at which the
    merges of shorter tokens leave it.
    """
    made, suffix = merged_tokens(backend), backend.model.end_of_word_suffix or ""
    last = {token: merge for merge, token in made.items()}
    times, tokens = Counter(made.values()), tokens_of(backend)
    unsure = sorted((token for token in last if times[token] > 1), key=len)
    for length, group in itertools.groupby(unsure, key=len):
        model = with_tokens(backend, tokens, [m for m, t in made.items() if len(t) < length]).model
        model.ignore_merges = False
        for token in group:
            goes_on = not token.endswith(suffix)  # the model would end it with the suffix
            found = model.tokenize(token + ESCAPE if goes_on else token.removesuffix(suffix))
            split = tuple(piece.value for piece in found)[: -1 if goes_on else None]
            if split in made:
                last[token] = (split[0], split[1])
    return last


def _protected(vocabulary: Vocabulary, keep_alphabet: bool) -> set[int]:
    backend, settings = vocabulary.backend, vocabulary.settings
    suffix = backend.model.end_of_word_suffix or ""
    required = settings.normalized("".join(settings.required_characters)) if settings else ""
    always = {WORD_START, suffix, *required, *symbols_of(backend)}

    def stays(token: str) -> bool:
        text = token.removesuffix(suffix)
        return (
            text in always
            or BYTE_LIKE.fullmatch(text) is not None
            or (keep_alphabet and len(text) == 1)
        )

    kept = {id_ for id_, token in enumerate(tokens_of(backend)) if stays(token)}
    return kept | backend.get_added_tokens_decoder().keys()


def _drop_order(
    counts: list[int], parts: Mapping[int, tuple[int, int]], protected: Iterable[int]
) -> list[tuple[int, int]]:
    """Every token that can go, in turn, with its count at that time. Of equals, the later goes.

    >>> _drop_order([0, 0, 1, 5, 0], {2: (0, 1), 3: (2, 1), 4: (1, 1)}, protected=[0, 1])
    [(4, 0), (3, 5), (2, 6)]
    """
    holds = Counter(itertools.chain(protected, *parts.values()))  # what keeps each from going
    free = [(count, -id_) for id_, count in enumerate(counts) if not holds[id_]]
    heapq.heapify(free)
    order = []
    while free:
        count, negated = heapq.heappop(free)
        if count and -negated not in parts:  # the text would gain an <unk>
            continue
        order.append((-negated, count))
        for part in parts.get(-negated, ()):
            counts[part] += count
            holds[part] -= 1
            if not holds[part]:
                heapq.heappush(free, (counts[part], -part))
    return order
