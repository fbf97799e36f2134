"""The IDs of words that were encoded before, at a cost that does not grow with their number."""

import threading
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mtvocab._support.arrays import offsets_of

MAX_BYTES = 32 << 20  # of words; later ones are encoded again in each block
_SLOT_BITS = 23


class WordMemory:
    """A hash table in which a new word evicts the old one. Threads can share one."""

    def __init__(self, encode: Callable[[pa.Array], pa.ListArray]) -> None:
        self._encode = encode
        self._slots = np.zeros(1 << _SLOT_BITS, np.int32)  # rows; untouched pages cost nothing
        self._words, self._ids = pa.array([""]), pa.array([[]], pa.list_(pa.int32()))
        self._lock = threading.Lock()

    def encode(self, words: pa.Array) -> pa.ListArray:
        slots = _hashes(words) >> np.uint64(64 - _SLOT_BITS)
        with self._lock:
            rows, known_words, known_ids = self._slots[slots], self._words, self._ids
        is_new = np.asarray(pc.not_equal(known_words.take(rows), words))
        old_ids, new_words = known_ids.take(rows[~is_new]), words.filter(is_new)
        if not len(new_words):
            return old_ids
        self._remember(slots[is_new], new_words, new_ids := self._encode(new_words))
        order = np.where(is_new, len(old_ids) + np.cumsum(is_new), np.cumsum(~is_new)) - 1
        return pa.concat_arrays([old_ids, new_ids]).take(order)

    def _remember(self, slots: NDArray[np.uint64], words: pa.Array, ids: pa.ListArray) -> None:
        with self._lock:
            # Growing copies everything, which a few words are not worth.
            if self._words.nbytes < MAX_BYTES and len(words) * 1000 > len(self._words):
                self._slots[slots] = len(self._words) + np.arange(len(words))
                self._words = pa.concat_arrays([self._words, words])
                self._ids = pa.concat_arrays([self._ids, ids])


def _hashes(words: pa.Array) -> NDArray[np.uint64]:
    """From the length of each word, and eight bytes each of its start, its middle and its end."""
    offsets = offsets_of(words).astype(np.int64)
    data = np.append(np.frombuffer(words.buffers()[2], np.uint8), np.zeros(8, np.uint8))
    eight_at = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    starts, lengths = offsets[:-1], np.diff(offsets)
    beyond = np.maximum(lengths - 8, 0)
    within = np.uint64(2**64 - 1) >> (64 - 8 * np.clip(lengths, 1, 8)).astype(np.uint64)
    hashes = lengths.astype(np.uint64)
    for position in (starts, starts + beyond // 2, starts + beyond):
        hashes = (hashes ^ (eight_at[position] & within)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes * np.uint64(0x9E3779B97F4A7C15)
