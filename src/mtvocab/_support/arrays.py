"""Arrow arrays of words and lists, for training and bulk encoding alike."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

SEPARATOR = "\n"  # no word holds it, and no normaliser makes or removes it

Counts = NDArray[np.int64]


class WordCounts(NamedTuple):
    """Nonempty strings and a count for each."""

    words: pa.Array
    counts: Counts

    def where(self, keep: np.ndarray) -> "WordCounts":
        return WordCounts(self.words.filter(keep), self.counts[keep])


def split_words(lines: pa.Array) -> pa.ListArray:
    """Split at ASCII whitespace. The pipeline finds other spaces, once for each distinct word.

    A line that starts or ends with whitespace gives an empty word there.
    """
    return pc.ascii_split_whitespace(lines)


def spans(sizes: NDArray[np.integer], limit: int) -> Iterator[tuple[int, int]]:
    """Cut a sequence into ranges whose `sizes` add up to about `limit`.

    >>> list(spans(np.array([2, 2, 2, 9, 1]), 4))
    [(0, 2), (2, 4), (4, 5)]
    """
    bins = (np.cumsum(sizes) - sizes) // limit
    return itertools.pairwise([*np.flatnonzero(np.diff(bins, prepend=-1)).tolist(), len(sizes)])


def byte_spans(words: pa.Array, limit: int) -> Iterator[tuple[int, int]]:
    return spans(pc.binary_length(words).to_numpy() + 1, limit)


def joined(words: pa.Array, size: int) -> list[str]:
    r"""Strings of about `size` bytes in which `SEPARATOR` ends each word: every call has a price.

    >>> joined(pa.array(["a", "b", "c"]), 4)
    ['a\nb\n', 'c\n']
    """
    starts = [start for start, _ in byte_spans(words, size)]
    groups = pa.ListArray.from_arrays(pa.array([*starts, len(words)], pa.int32()), words)
    return [text + SEPARATOR for text in pc.binary_join(groups, SEPARATOR).to_pylist()]


def concatenated(words: pa.Array, between: str = "") -> pa.StringScalar:
    return pc.binary_join(pa.ListArray.from_arrays([0, len(words)], words), between)[0]


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def lists(values: Any, lengths: NDArray[Any]) -> pa.ListArray:
    """
    >>> lists(np.array([7, 8, 9]), np.array([2, 0, 1])).to_pylist()
    [[7, 8], [], [9]]
    """
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)).astype(np.int32), values)


def regrouped(groups: pa.ListArray, members: pa.ListArray) -> pa.ListArray:
    """For each group, the lists of its members end to end. Neither array may be a slice.

    >>> regrouped(pa.array([["a", "b"], ["c"]]), pa.array([[1], [2, 3], [4]])).to_pylist()
    [[1, 2, 3], [4]]
    """
    return pa.ListArray.from_arrays(members.offsets.take(groups.offsets), members.values)
