"""Arrow arrays of words and lists, for training and bulk encoding alike."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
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

    def split_by_group(self, groups: NDArray[np.integer], size: int) -> list["WordCounts"]:
        """The words of each group, from 0 to `size` - 1."""
        order = np.argsort(groups.astype(np.uint16), kind="stable")
        ends = np.cumsum(np.bincount(groups, minlength=size))
        words, counts = self.words.take(order), self.counts[order]
        return [WordCounts(words[a:b], counts[a:b]) for a, b in itertools.pairwise([0, *ends])]


def split_words(lines: pa.Array) -> pa.ListArray:
    """Split at ASCII whitespace. The pipeline finds other spaces, once for each distinct word.

    A line that starts or ends with whitespace gives an empty word there.
    """
    return pc.ascii_split_whitespace(lines)


def cut_after_spaces(lines: pa.Array) -> pa.ListArray:
    r"""A rough split that copies nothing, and so is several times as fast as `split_words`.

    >>> cut_after_spaces(pa.array(["a  b\tc", "", "d "])).to_pylist()
    [['a ', ' ', 'b\tc'], [], ['d ']]
    """
    offsets, data = offsets_of(lines), lines.buffers()[2] or pa.py_buffer(b"")
    start, stop = offsets[0], offsets[-1]
    is_cut = np.empty(stop - start + 1, bool)
    np.equal(np.frombuffer(data, np.uint8)[start:stop], ord(" "), out=is_cut[1:])
    is_cut[offsets - start] = True
    cuts = np.flatnonzero(is_cut).astype(np.int32) + start
    stretches = pa.StringArray.from_buffers(len(cuts) - 1, pa.py_buffer(cuts), data)
    return pa.ListArray.from_arrays(np.searchsorted(cuts, offsets).astype(np.int32), stretches)


def offsets_of(strings: pa.Array) -> NDArray[np.int32]:
    """Where each string starts in the array's buffer, and where the last ends."""
    if not len(strings):
        return np.zeros(1, np.int32)
    return np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)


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


def containing(words: pa.Array, parts: Sequence[str]) -> NDArray[np.bool_]:
    """
    >>> containing(pa.array(["a<b>", "<", "b"]), ["<b>", "<i>"]).tolist()
    [True, False, False]
    """
    found = np.full(len(words), bool(parts))
    # Hundreds of parts are slow to compile, and most text lacks even their first characters.
    for wanted in ({part[0] for part in parts}, parts):
        if found.any():
            pattern = "|".join(map(re.escape, wanted))
            found[found] = pc.match_substring_regex(words.filter(found), pattern)
    return found


def map_two_ways(
    words: pa.Array,
    rare: NDArray[np.bool_],
    usual_way: Callable[[pa.Array], pa.Array],
    rare_way: Callable[[pa.Array], pa.Array],
) -> pa.Array:
    """
    >>> words, rare = pa.array(["a", "B", "c"]), np.array([False, True, False])
    >>> map_two_ways(words, rare, pc.utf8_upper, pc.utf8_lower).to_pylist()
    ['A', 'b', 'C']
    """
    if not rare.any():
        return usual_way(words)
    usual = usual_way(words.filter(~rare))
    both = pa.concat_arrays([usual, rare_way(words.filter(rare))])
    return both.take(np.where(rare, len(usual) + np.cumsum(rare), np.cumsum(~rare)) - 1)


def take_rows(table: pa.Table, rows: NDArray[np.intp]) -> pa.Table:
    """`table.take`, which Arrow has for strings but not for string views."""

    def without_views(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(kind):
            return pa.struct([field.with_type(without_views(field.type)) for field in kind])
        if pa.types.is_list(kind):
            return pa.list_(kind.value_field.with_type(without_views(kind.value_type)))
        return pa.large_string() if pa.types.is_string_view(kind) else kind

    plain = pa.schema(without_views(pa.struct(table.schema)))
    return table.cast(plain).take(rows).cast(table.schema)
