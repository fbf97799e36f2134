"""Adds up counts of strings exactly, in bounded memory: what does not fit goes to disk."""

import contextlib
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.arrays import WordCounts
from mtvocab._support.threads import map_ahead
from mtvocab.errors import MtvocabError

MAX_WORDS_IN_MEMORY = 2_000_000
MAX_BYTES_IN_MEMORY = 64 << 20
_PARTITIONS = 61  # on disk; a prime, so that the hashes spread evenly
_WORDS_PER_HASH_TABLE = 300_000  # a larger table is slowed by misses of the CPU's cache


def end_to_end(parts: list[WordCounts]) -> WordCounts:
    """Join the parts into one, in which a string can occur more than once."""
    words = pa.concat_arrays([pa.array([], pa.string()), *(part.words for part in parts)])
    return WordCounts(
        words, np.concatenate([np.empty(0, np.int64), *(part.counts for part in parts)])
    )


def summed(parts: list[WordCounts]) -> WordCounts:
    """Add up the counts of equal strings."""
    whole = end_to_end(parts)
    tables = len(whole.words) // _WORDS_PER_HASH_TABLE + 1
    if tables == 1:
        return _sum_equal(whole)
    table = pc.binary_length(whole.words).to_numpy() % tables  # equal strings are equally long
    return end_to_end(list(map_ahead(_sum_equal, whole.split_by_group(table, tables))))


def _sum_equal(part: WordCounts) -> WordCounts:
    coded = pc.dictionary_encode(part.words)
    totals = np.zeros(len(coded.dictionary), np.int64)
    np.add.at(totals, coded.indices.to_numpy(), part.counts)
    return WordCounts(coded.dictionary, totals)


class Tally:
    """Takes counted strings in any order, and gives back each string once, with its total.

    >>> tally = Tally()
    >>> tally.add(WordCounts(pa.array(["a", "b"]), np.array([1, 2])))
    >>> tally.add(WordCounts(pa.array(["b"]), np.array([5])))
    >>> [(part.words.to_pylist(), part.counts.tolist()) for part in tally]
    [(['a', 'b'], [1, 7])]

    Which strings share a part depends only on the set of strings, never on how they arrived.
    """

    def __init__(self) -> None:
        self._total = summed([])
        self._pending: list[WordCounts] = []
        self._pending_size = np.zeros(2, np.int64)  # words and bytes
        self._folder: Path | None = None
        self._spills = 0

    @property
    def on_disk(self) -> bool:
        """Whether the strings are too many for memory."""
        self._merge()
        return self._folder is not None

    def add(self, part: WordCounts) -> None:
        self._pending.append(part)
        self._pending_size += (len(part.words), part.words.nbytes)
        if _exceeds(*self._pending_size):
            self._merge()

    def __iter__(self) -> Iterator[WordCounts]:
        if not self.on_disk:
            yield self._total
            return
        self._spill()
        yield from map_ahead(_compacted, map(self._partition, range(_PARTITIONS)))

    def _merge(self) -> None:
        """Add the pending parts to the total, and move that to disk if it is too big."""
        if self._pending:
            self._total, self._pending = summed([self._total, *self._pending]), []
            self._pending_size[:] = 0
        if _too_big(self._total):
            self._spill()

    def _spill(self) -> None:
        """Move the total to disk, with each string in the partition that its hash names."""
        words = self._total.words
        if not len(words):
            return
        # The sum of a word's bytes is a stable hash that NumPy can compute.
        _, offsets, data = words.buffers()
        starts = np.frombuffer(offsets, np.int32, len(words) + 1)
        hashes = np.add.reduceat(np.frombuffer(data, np.uint8, starts[-1]), starts[:-1], dtype="u1")
        parts = self._total.split_by_group(hashes % _PARTITIONS, _PARTITIONS)
        for number, part in enumerate(parts):
            _write(part, self._partition(number) / str(self._spills))
        self._total, self._spills = summed([]), self._spills + 1

    def _partition(self, number: int) -> Path:
        """Return the folder of a partition, which has a file for each spill."""
        with _naming_tmpdir():
            if self._folder is None:
                self._folder = Path(tempfile.mkdtemp(prefix="mtvocab-"))
                weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
            (self._folder / str(number)).mkdir(exist_ok=True)
        return self._folder / str(number)


def _too_big(*parts: WordCounts) -> bool:
    return _exceeds(sum(len(p.words) for p in parts), sum(p.words.nbytes for p in parts))


def _exceeds(words: int, size: int) -> bool:
    return words > MAX_WORDS_IN_MEMORY or size > MAX_BYTES_IN_MEMORY


def _compacted(partition: Path) -> WordCounts:
    """Add up the files of a partition, replace them with one, and return the sum."""
    first, *others = partition.iterdir()
    parts = [_read(first)]
    if not others:
        return parts[0]
    for path in others:
        parts.append(_read(path))
        path.unlink()
        if _too_big(*parts[1:]):
            parts = [summed(parts)]
    _write(total := summed(parts), first)
    return total


def _write(part: WordCounts, path: Path) -> None:
    batch = pa.record_batch(list(part), names=WordCounts._fields)
    with _naming_tmpdir(), pa.ipc.new_file(str(path), batch.schema) as writer:
        writer.write_batch(batch)


@contextlib.contextmanager
def _naming_tmpdir() -> Iterator[None]:
    """Turn a failure to write into an error that names the temporary folder."""
    try:
        yield
    except OSError as error:
        raise MtvocabError(
            f"{tempfile.gettempdir()}: the word counts do not fit in memory, and cannot be written "
            f"here ({error}). Make room, or point TMPDIR at a larger disk."
        ) from None


def _read(path: Path) -> WordCounts:
    with pa.OSFile(str(path)) as file:
        words, counts = pa.ipc.open_file(file).get_batch(0).columns
    return WordCounts(words, counts.to_numpy())
