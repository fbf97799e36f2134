"""Cuts, joins and regroups Arrow arrays of strings and lists, for training and bulk encoding."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

SEPARATOR = "\n"  # no word holds it, and no normaliser makes or removes it
_CONTINUATION_BITS = 0b10  # in UTF-8, each byte of a character but the first starts with these

Counts = NDArray[np.int64]


class WordCounts(NamedTuple):
    """Pairs an array of nonempty strings with a count for each."""

    words: pa.Array
    counts: Counts

    def where(self, keep: np.ndarray) -> "WordCounts":
        """Return the words for which `keep` is true."""
        return WordCounts(self.words.filter(keep), self.counts[keep])

    def sorted(self) -> "WordCounts":
        """Return the words in order. To sort by their first bytes beforehand halves the time."""
        starts = eight_bytes_of(self.words)[offsets_of(self.words)[:-1]]
        rough = np.argsort(starts.byteswap())
        words = self.words.take(rough)
        order = pc.sort_indices(words).to_numpy()
        return WordCounts(words.take(order), self.counts[rough[order]])

    def split_by_group(self, groups: NDArray[np.integer], size: int) -> list["WordCounts"]:
        """Return the words of each of up to 256 groups. `groups` numbers each word's, from 0."""
        order = np.argsort(groups.astype(np.uint8), kind="stable")
        ends = np.cumsum(np.bincount(groups, minlength=size))
        words, counts = self.words.take(order), self.counts[order]
        return [WordCounts(words[a:b], counts[a:b]) for a, b in itertools.pairwise([0, *ends])]


def split_words(lines: pa.Array) -> pa.ListArray:
    """Split lines at ASCII whitespace. Other spaces are left to the pipeline.

    A line that starts or ends with whitespace gives an empty word there.
    """
    return pc.ascii_split_whitespace(lines)


def cut_after_spaces(lines: pa.Array) -> pa.Array:
    r"""Cut lines after each plain space, which stays with the text before it.

    This rough split copies nothing, and so is several times as fast as `split_words`.

    >>> cut_after_spaces(pa.array(["a  b\tc", "", "d "])).to_pylist()
    ['a ', ' ', 'b\tc', 'd ']
    """
    offsets, data = offsets_of(lines), lines.buffers()[2] or pa.py_buffer(b"")
    start, stop = offsets[0], offsets[-1]
    is_cut = np.empty(stop - start + 1, bool)
    np.equal(np.frombuffer(data, np.uint8)[start:stop], ord(" "), out=is_cut[1:])
    is_cut[offsets - start] = True
    cuts = np.flatnonzero(is_cut).astype(np.int32) + start
    return pa.StringArray.from_buffers(len(cuts) - 1, pa.py_buffer(cuts), data)


def by_line(stretches: pa.Array, lines: pa.Array) -> pa.ListArray:
    """Group the stretches that `cut_after_spaces` made of `lines` by their line.

    >>> lines = pa.array(["a b", "", "c"])
    >>> by_line(cut_after_spaces(lines), lines).to_pylist()
    [['a ', 'b'], [], ['c']]
    """
    firsts = np.searchsorted(offsets_of(stretches), offsets_of(lines))
    return pa.ListArray.from_arrays(firsts.astype(np.int32), stretches)


def offsets_of(strings: pa.Array) -> NDArray[np.int32]:
    """Return where each string starts in the array's buffer, and where the last ends."""
    if not len(strings):
        return np.zeros(1, np.int32)
    offsets = np.frombuffer(strings.buffers()[1], np.int32, strings.offset + len(strings) + 1)
    return offsets[strings.offset :]


def bytes_of(strings: pa.Array) -> NDArray[np.uint8]:
    """Return the array's buffer, into which `offsets_of` points."""
    return np.frombuffer(strings.buffers()[2] or b"", np.uint8)


def eight_bytes_of(strings: pa.Array) -> NDArray[np.uint64]:
    """Return an array whose item i is the eight bytes from byte i of the buffer on, as a number."""
    data = np.append(bytes_of(strings), np.zeros(8, np.uint8))
    return np.ndarray(len(data) - 7, "<u8", data, strides=(1,))


def character_starts(utf8: bytes | pa.Buffer) -> NDArray[np.intp]:
    """Return the position of the first byte of each character.

    >>> character_starts("aüb".encode()).tolist()
    [0, 1, 3]
    """
    top_two_bits = np.frombuffer(utf8, np.uint8) >> 6
    return np.flatnonzero(top_two_bits != _CONTINUATION_BITS)


def spans(sizes: NDArray[np.integer], limit: int) -> Iterator[tuple[int, int]]:
    """Cut a sequence into ranges whose `sizes` add up to about `limit`.

    >>> list(spans(np.array([2, 2, 2, 9, 1]), 4))
    [(0, 2), (2, 4), (4, 5)]
    """
    bins = (np.cumsum(sizes) - sizes) // limit
    return itertools.pairwise([*np.flatnonzero(np.diff(bins, prepend=-1)).tolist(), len(sizes)])


def byte_spans(words: pa.Array, limit: int) -> Iterator[tuple[int, int]]:
    """Cut `words` into ranges of about `limit` bytes, with a separator counted for each word."""
    return spans(pc.binary_length(words).to_numpy() + 1, limit)


def joined(words: pa.Array, size: int) -> list[str]:
    r"""Join words into strings of about `size` bytes, with `SEPARATOR` after each word.

    Each call to `tokenizers` has a price, so it is given few long strings, not many short ones.

    >>> joined(pa.array(["a", "b", "c"]), 4)
    ['a\nb\n', 'c\n']
    """
    starts = [start for start, _ in byte_spans(words, size)]
    groups = pa.ListArray.from_arrays(pa.array([*starts, len(words)], pa.int32()), words)
    return [text + SEPARATOR for text in pc.binary_join(groups, SEPARATOR).to_pylist()]


def concatenated(words: pa.Array, between: str = "") -> pa.StringScalar:
    """Join all the words into one string."""
    return pc.binary_join(pa.ListArray.from_arrays([0, len(words)], words), between)[0]


def terminated(words: pa.Array) -> pa.Buffer:
    """Join all the words into one text, in UTF-8, with `SEPARATOR` after each word."""
    return concatenated(pa.concat_arrays([words, pa.array([""])]), SEPARATOR).as_buffer()


def code_points(text: str) -> NDArray[np.uint32]:
    """Return the number of each character of `text`."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def lists(values: Any, lengths: NDArray[Any]) -> pa.ListArray:
    """Cut `values` into lists of these `lengths`.

    >>> lists(np.array([7, 8, 9]), np.array([2, 0, 1])).to_pylist()
    [[7, 8], [], [9]]
    """
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)).astype(np.int32), values)


def cut_at(ids: NDArray[np.int32], separators: NDArray[np.intp]) -> pa.ListArray:
    """Cut `ids` into the lists that end at the positions `separators`, which are left out.

    >>> cut_at(np.array([7, 8, 0, 9, 0]), np.array([2, 4])).to_pylist()
    [[7, 8], [9]]
    """
    return lists(np.delete(ids, separators), np.diff(separators, prepend=-1) - 1)


def regrouped(groups: pa.ListArray, members: pa.ListArray) -> pa.ListArray:
    """Join the lists of the members of each group. Neither array may be a slice.

    `members` has a list for each item of `groups`: the IDs of each word of some lines, say.

    >>> regrouped(pa.array([["a", "b"], ["c"]]), pa.array([[1], [2, 3], [4]])).to_pylist()
    [[1, 2, 3], [4]]
    """
    return pa.ListArray.from_arrays(members.offsets.take(groups.offsets), members.values)


def containing(words: pa.Array, parts: Sequence[str]) -> NDArray[np.bool_]:
    """Say for each word whether it holds one of `parts`.

    >>> containing(pa.array(["a<b>", "<", "b"]), ["<b>", "<i>"]).tolist()
    [True, False, False]
    """
    # Hundreds of parts are slow to compile, and most text lacks even their first characters.
    firsts, offsets = {part[0] for part in parts}, offsets_of(words)
    text = bytes_of(words)[offsets[0] : offsets[-1]].tobytes()
    found = np.full(len(words), any(first.encode() in text for first in firsts))
    for wanted in (firsts, parts):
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
    """Map the `rare` words with one function and the others with another, and keep their order.

    >>> words, rare = pa.array(["a", "B", "c"]), np.array([False, True, False])
    >>> map_two_ways(words, rare, pc.utf8_upper, pc.utf8_lower).to_pylist()
    ['A', 'b', 'C']
    """
    if not rare.any():
        return usual_way(words)
    return interleaved(usual_way(words.filter(~rare)), rare_way(words.filter(rare)), rare)


def interleaved(first: pa.Array, second: pa.Array, from_second: NDArray[np.bool_]) -> pa.Array:
    """Merge two arrays into one. `from_second` says for each place which gives its next item.

    >>> interleaved(pa.array([1, 2]), pa.array([9]), np.array([False, True, False])).to_pylist()
    [1, 9, 2]
    """
    places = np.where(from_second, len(first) + np.cumsum(from_second), np.cumsum(~from_second))
    return pa.concat_arrays([first, second]).take(places - 1)


def take_rows(table: pa.Table, rows: NDArray[np.intp]) -> pa.Table:
    """Return these rows of `table`. Unlike `table.take`, it also works on string views."""

    def without_views(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(kind):
            return pa.struct([field.with_type(without_views(field.type)) for field in kind])
        if pa.types.is_list(kind):
            return pa.list_(kind.value_field.with_type(without_views(kind.value_type)))
        return pa.large_string() if pa.types.is_string_view(kind) else kind

    plain = pa.schema(without_views(pa.struct(table.schema)))
    return table.cast(plain).take(rows).cast(table.schema)
