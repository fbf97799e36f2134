"""Remembers the IDs of words, at a cost for each look-up that does not grow with their number.

On text with spaces that saves up to a third of the time of bulk encoding, and on Chinese nothing.
"""

import threading
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mtvocab._support.arrays import interleaved, offsets_of

MAX_BYTES = 32 << 20  # of words; later ones are encoded again in each block
_SLOT_BITS = 22
# To store words copies all that is stored. It is done only if the cache grows by this share.
_LEAST_GROWTH = 0.001

# The hash multiplies by 2**64 over the golden ratio, which carries every bit up to the top ones,
# and then shifts the top bits down so that they count in the next round.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SHIFT = np.uint64(29)


class WordCache:
    """Calls `encode` only for the words that it has not stored. Safe to share between threads.

    >>> def lengths(words):
    ...     print("encoding", words.to_pylist())
    ...     return pa.array([[len(word)] for word in words.to_pylist()], pa.list_(pa.int32()))
    >>> cache = WordCache(lengths)
    >>> cache.encode(pa.array(["der", "Hund"])).to_pylist()
    encoding ['der', 'Hund']
    [[3], [4]]
    >>> cache.encode(pa.array(["Hund", "bellt", "der"])).to_pylist()
    encoding ['bellt']
    [[4], [5], [3]]

    It is a hash table with one word in each slot, so a new word evicts an old one with the same
    hash. A word is compared with the stored one, so a collision costs time and is never wrong.
    """

    def __init__(self, encode: Callable[[pa.Array], pa.ListArray]) -> None:
        self._encode = encode
        # Each slot holds a row of `_words` and `_ids`. At first that is row 0, the empty word.
        self._slots = np.zeros(1 << _SLOT_BITS, np.int32)  # untouched pages take no memory
        self._words, self._ids = pa.array([""]), pa.array([[]], pa.list_(pa.int32()))
        self._lock = threading.Lock()

    def encode(self, words: pa.Array) -> pa.ListArray:
        """Return the IDs of each word."""
        slots = _hashes(words) >> np.uint64(64 - _SLOT_BITS)
        with self._lock:
            rows, known_words, known_ids = self._slots[slots], self._words, self._ids
        is_new = np.asarray(pc.not_equal(known_words.take(rows), words))
        old_ids, new_words = known_ids.take(rows[~is_new]), words.filter(is_new)
        if not len(new_words):
            return old_ids
        new_ids = self._encode(new_words)
        self._store(slots[is_new], new_words, new_ids)
        return interleaved(old_ids, new_ids, is_new)

    def _store(self, slots: NDArray[np.uint64], words: pa.Array, ids: pa.ListArray) -> None:
        with self._lock:
            if self._words.nbytes < MAX_BYTES and len(words) > _LEAST_GROWTH * len(self._words):
                self._slots[slots] = len(self._words) + np.arange(len(words))
                self._words = pa.concat_arrays([self._words, words])
                self._ids = pa.concat_arrays([self._ids, ids])


def _hashes(words: pa.Array) -> NDArray[np.uint64]:
    """Hash each word's length, and eight bytes each of its start, its middle and its end."""
    offsets = offsets_of(words).astype(np.int64)
    starts, lengths = offsets[:-1], np.diff(offsets)
    # A view in which item i is the eight bytes from byte i on, as one number.
    data = np.append(np.frombuffer(words.buffers()[2], np.uint8), np.zeros(8, np.uint8))
    eight_at = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    # For a word of under eight bytes, this masks out those of the next word.
    own_bytes = np.uint64(2**64 - 1) >> (64 - 8 * np.clip(lengths, 1, 8)).astype(np.uint64)
    beyond = np.maximum(lengths - 8, 0)
    hashes = lengths.astype(np.uint64)
    for position in (starts, starts + beyond // 2, starts + beyond):
        hashes = (hashes ^ (eight_at[position] & own_bytes)) * _GOLDEN
        hashes ^= hashes >> _SHIFT
    return hashes * _GOLDEN
