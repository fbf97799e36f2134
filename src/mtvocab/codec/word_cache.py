"""Remembers the IDs of words, at a cost for each look-up that does not grow with their number.

On text with spaces that saves up to a third of the time of bulk encoding, and on Chinese nothing.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mtvocab._support.arrays import bytes_of, eight_bytes_of, interleaved, offsets_of

MAX_BYTES = 16 << 20  # of words; later ones are encoded again in each block
_LONGEST_BYTES = 64  # a longer word seldom comes again; without spaces, it is a whole sentence
_SLOT_BITS = 21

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
        self._words = _Rows(1, np.zeros(2, np.int32), np.zeros(0, np.uint8))
        self._ids = _Rows(1, np.zeros(2, np.int32), np.zeros(0, np.int32))
        self._lock = threading.Lock()

    def encode(self, words: pa.Array) -> pa.ListArray:
        """Return the IDs of each word."""
        slots = _hashes(words) >> np.uint64(64 - _SLOT_BITS)
        with self._lock:
            rows, known_words, known_ids = self._slots[slots], self._words, self._ids
        is_new = np.asarray(pc.not_equal(known_words.as_strings().take(rows), words))
        old_ids, new_words = known_ids.as_lists().take(rows[~is_new]), words.filter(is_new)
        if not len(new_words):
            return old_ids
        new_ids = self._encode(new_words)
        is_short = pc.binary_length(new_words).to_numpy() <= _LONGEST_BYTES
        self._store(slots[is_new][is_short], new_words.filter(is_short), new_ids.filter(is_short))
        return interleaved(old_ids, new_ids, is_new)

    def _store(self, slots: NDArray[np.uint64], words: pa.Array, ids: pa.ListArray) -> None:
        with self._lock:
            first = self._words.size
            if len(words) and self._words.offsets[first] < MAX_BYTES:
                # In one statement, so that Ctrl-C cannot leave words without their IDs.
                self._words, self._ids = (
                    self._words.plus(offsets_of(words), bytes_of(words)),
                    self._ids.plus(ids.offsets.to_numpy(), ids.values.to_numpy()),
                )
                self._slots[slots] = first + np.arange(len(words))


class _Rows(NamedTuple):
    """Holds rows of numbers in arrays with room to spare, so that adding rows seldom copies."""

    size: int
    offsets: NDArray[np.int32]  # where each row starts in `values`, and where the last ends
    values: NDArray[Any]

    def plus(self, offsets: NDArray[np.int32], values: NDArray[Any]) -> "_Rows":
        """Return these rows and then others. A thread may go on reading these meanwhile."""
        end = self.offsets[self.size]
        return _Rows(
            self.size + len(offsets) - 1,
            _written(self.offsets, self.size, end + offsets - offsets[0]),
            _written(self.values, end, values[offsets[0] : offsets[-1]]),
        )

    def as_lists(self) -> pa.ListArray:
        return pa.ListArray.from_arrays(self.offsets[: self.size + 1], self.values)

    def as_strings(self) -> pa.Array:
        buffers = map(pa.py_buffer, (self.offsets, self.values))
        return pa.StringArray.from_buffers(self.size, *buffers)


def _written(array: NDArray[Any], start: int, items: NDArray[Any]) -> NDArray[Any]:
    """Write `items` into `array` from `start` on, or into a copy twice as long as needed."""
    if (stop := start + len(items)) > len(array):
        old, array = array, np.empty(2 * stop, array.dtype)
        array[:start] = old[:start]
    array[start:stop] = items
    return array


def _hashes(words: pa.Array) -> NDArray[np.uint64]:
    """Hash each word's length, and eight bytes each of its start, its middle and its end."""
    offsets = offsets_of(words).astype(np.int64)
    starts, lengths = offsets[:-1], np.diff(offsets)
    eight_at = eight_bytes_of(words)
    # For a word of under eight bytes, this masks out those of the next word.
    own_bytes = np.uint64(2**64 - 1) >> (64 - 8 * np.clip(lengths, 1, 8)).astype(np.uint64)
    beyond = np.maximum(lengths - 8, 0)
    hashes = lengths.astype(np.uint64)
    for position in (starts, starts + beyond // 2, starts + beyond):
        hashes = (hashes ^ (eight_at[position] & own_bytes)) * _GOLDEN
        hashes ^= hashes >> _SHIFT
    return hashes * _GOLDEN
