"""Scales counts down to a budget, without randomness.

BpeTrainer takes text, not counts, so its time grows with the corpus. But the merges depend only on
how the counts compare, and a proportional sample keeps that.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc

from mtvocab._support.arrays import WordCounts
from mtvocab.training.tally import end_to_end

UNIT = 100  # weighted counts are whole hundredths, so that their sums are exact in any order

CHARACTERS_PER_TOKEN = 200
MIN_BUDGET = 5_000_000


def budget(vocab_size: int) -> int:
    """Return how many characters the trainer may get."""
    return max(MIN_BUDGET, CHARACTERS_PER_TOKEN * vocab_size)


def choose_step(parts: Iterable[WordCounts], characters: int, vocab_size: int) -> int:
    """Return the number by which to divide the weighted counts, so that they fit the budget.

    `characters` is their size, in hundredths. If they fit as they are, the step is `UNIT`.

    The trainer's time and memory follow the distinct pieces. In text without spaces nearly all are
    distinct, so those get half the budget.
    """
    limit = budget(vocab_size)
    step = -(-characters // limit)  # rounded up
    if step <= UNIT:
        return UNIT
    distinct = sum(int(pc.utf8_length(w).to_numpy() @ np.minimum(n, step)) for w, n in parts)
    return max(step, 2 * distinct // limit)


def thin(parts: Iterable[WordCounts], step: int, *, keep: int = 0) -> WordCounts:
    """Keep every `step`th occurrence along the sorted pieces; the rarest pieces drop out.

    Sorting makes similar pieces share their remainders. Up to `keep` occurrences of each piece
    stay whatever the step.

    >>> import pyarrow as pa
    >>> words, counts = thin([WordCounts(pa.array(["b", "a", "c"]), np.array([25, 4, 4]))], step=10)
    >>> words.to_pylist(), counts.tolist()
    (['b', 'c'], [2, 1])
    """
    kept, carry = [], 0
    for words, counts in parts:
        order = pc.sort_indices(words).to_numpy()
        counts = counts[order]
        running = np.cumsum(np.append(carry, counts))
        thinned = np.maximum(np.diff(running // step), np.minimum(counts // UNIT, keep))
        carry = running[-1] % step
        kept.append(WordCounts(words.take(order[thinned > 0]), thinned[thinned > 0]))
    return end_to_end(kept)
