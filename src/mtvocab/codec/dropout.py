"""BPE-dropout (Provilkov, Emelianenko and Voita, 2020) from a random generator that can be seeded.

This is the only place where mtvocab applies merges itself, because the generator of `tokenizers`
cannot be seeded. The pieces and their characters still come from `tokenizers`, and merges are drawn
as it draws them.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer, models

from mtvocab.codec.bulk import words_are_independent
from mtvocab.core.backend import merged_tokens
from mtvocab.core.pipeline import symbols_of
from mtvocab.core.standard import standard_copy
from mtvocab.errors import MtvocabError, quote

_REMEMBERED_WORDS = 200_000
_LONGEST_PIECE = 256  # characters; time is quadratic in it, so a longer one is cut between tokens
_USUAL_PIECE = 32  # longer ones go apart, since the longest sets the width of all queues
_PIECES_AT_ONCE = 4096
_STEPS = 3  # for each position, at most: its first merge, and two that follow from a merge

# A possible merge is one number, so that merges sort as they are tried: by rank, then by position.
_BITS = 32
_POSITION = (1 << _BITS) - 1
_NO_MERGE = np.iinfo(np.int64).max

_Numbers = NDArray[np.int64]


def check_dropout(p: object, *backends: Tokenizer) -> None:
    if not isinstance(p, int | float) or not 0 <= p <= 1:
        raise MtvocabError(f"Dropout is a probability from 0 to 1, not {quote(p)}. Try 0.1.")
    for backend in backends:
        if not isinstance(backend.model, models.BPE):
            raise MtvocabError(f"A {type(backend.model).__name__} model has no merges to drop.")


class DropoutSampler:
    """Threads can share one."""

    def __init__(self, backend: Tokenizer) -> None:
        self._backend = standard_copy(backend)
        self._by_word = words_are_independent(backend)
        ids = backend.get_vocab()
        self._separator = len(ids)
        merges = [(ids[a], ids[b], ids[made]) for (a, b), made in merged_tokens(backend).items()]
        self._parts = {made: (left, right) for left, right, made in merges}
        symbols = symbols_of(backend)
        self._whole = {*backend.get_added_tokens_decoder(), *(ids[symbol] for symbol in symbols)}
        self._units = functools.cache(self._units_of)
        self._table = _MergeTable(merges, [len(self._units(id_)) for id_ in range(len(ids) + 1)])
        self._words: dict[str, tuple[int, ...]] = {}

    def sample(
        self, lines: Sequence[str], p: float, randbytes: Callable[[int], bytes]
    ) -> list[list[int]]:
        """The IDs of each line, where each merge is skipped with probability `p`.

        Each line takes its own stretch of the random bytes, so batches of any size give the same.
        """
        rows = self._unmerged_lines(lines)
        tokens = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
        pieces = _Pieces(tokens, self._separator, self._table)
        if p < 1:
            pieces.merge(_skips(_STEPS * len(tokens), p, randbytes))
        starts = np.flatnonzero(pieces.starts_token)
        ends = np.searchsorted(starts, np.cumsum([len(row) for row in rows])).tolist()
        ids = pieces.tokens[starts].tolist()
        return [ids[start:end] for start, end in itertools.pairwise([0, *ends])]

    def _unmerged_lines(self, lines: Sequence[str]) -> list[list[int]]:
        rows = [line.split(" ") if self._by_word else [line] for line in lines]
        if len(known := self._words) > _REMEMBERED_WORDS:
            known = self._words = {}
        new = list(set().union(*rows).difference(known))
        encodings = self._backend.encode_batch(new, add_special_tokens=False)
        known.update(zip(new, map(self._unmerged, encodings), strict=True))
        return [list(itertools.chain.from_iterable(map(known.__getitem__, row))) for row in rows]

    def _unmerged(self, encoding: Encoding) -> tuple[int, ...]:
        """The IDs before any merge, with a separator after each piece."""
        units: list[int] = []
        pieces, start = encoding.word_ids, 0
        for id_, piece, following in itertools.zip_longest(encoding.ids, pieces, pieces[1:]):
            is_whole = id_ in self._whole and len(units) == start and piece != following
            units += (id_,) if is_whole else self._units(id_)
            if piece != following or len(units) - start >= _LONGEST_PIECE:
                units.append(self._separator)
                start = len(units)
        return tuple(units)

    def _units_of(self, id_: int) -> tuple[int, ...]:
        if id_ not in self._parts:
            return (id_,)
        left, right = self._parts[id_]
        return self._units(left) + self._units(right)


def _skips(size: int, p: float, randbytes: Callable[[int], bytes]) -> NDArray[np.int16]:
    """For each of `size` steps, how many merges are skipped before one is taken."""
    uniform = (np.frombuffer(randbytes(4 * size), "<u4") + 0.5) / 2**32
    skips, some = np.zeros(size, np.int16), np.flatnonzero(uniform < p)
    skips[some] = np.minimum(np.emath.logn(p, uniform[some]), 2**15 - 1) if p else 0
    return skips


class _MergeTable:
    def __init__(self, merges: list[tuple[int, int, int]], widths: list[int]) -> None:
        lefts, rights, self.made = np.array(merges, np.int64).reshape(-1, 3).T.copy()  # by rank
        self.widths = np.array(widths)  # by ID: how many positions a token covers
        pairs = np.append(lefts << _BITS | rights, _NO_MERGE)
        self._ranks, self._pairs = np.argsort(pairs), np.sort(pairs)

    def find(self, positions: _Numbers, lefts: _Numbers, rights: _Numbers) -> _Numbers:
        pairs = lefts << _BITS | rights
        found = self._pairs.searchsorted(pairs)
        merges = self._ranks[found] << _BITS | positions
        return np.where(self._pairs[found] == pairs, merges, _NO_MERGE)


class _Pieces:
    """Pieces end to end, which all take their next merge at once."""

    def __init__(self, units: _Numbers, separator: int, table: _MergeTable) -> None:
        self.tokens = units  # a token stands at the first and at the last position that it covers
        self.starts_token = units != separator
        self._table = table
        self._possible = table.find(np.arange(len(units)), units, np.roll(units, -1))

    def merge(self, skips: NDArray[np.int16]) -> None:
        """Each piece has a queue, in which skipped merges wait until another is not skipped."""
        ends = np.flatnonzero(~self.starts_token)
        starts = np.append(0, ends + 1)[:-1]
        lengths = ends - starts
        for group in map(np.flatnonzero, (lengths <= _USUAL_PIECE, lengths > _USUAL_PIECE)):
            for first in range(0, len(group), _PIECES_AT_ONCE):
                some = group[first : first + _PIECES_AT_ONCE, None]
                positions = starts[some] + np.arange(lengths[some].max() + 1)
                queues = self._possible[np.minimum(positions, ends[some])]
                steps = _STEPS * starts[some[:, 0]]
                while len(queues):
                    queues, going = self._step(queues, skips[steps])
                    queues, steps = queues[going], steps[going] + 1

    def _step(
        self, queues: _Numbers, skips: NDArray[np.int16]
    ) -> tuple[_Numbers, NDArray[np.bool_]]:
        """Take the merge that follows the skipped ones. Returns the queues, and which had one."""
        queues.sort(axis=1)
        if (queues[:, -1] != _NO_MERGE).any():  # the last column stays free for a new merge
            queues = np.hstack([queues, np.full((len(queues), 2), _NO_MERGE)])
        rows, taken = np.arange(len(queues)), np.minimum(skips, queues.shape[1] - 1, dtype=np.intp)
        merges = queues[rows, taken]
        queues[rows, taken] = _NO_MERGE
        had_one = merges != _NO_MERGE
        # A merge stays in its queue, and is drawn, even once a neighbour took one of its parts.
        rows = rows[had_one & (self._possible.take(merges & _POSITION, mode="clip") == merges)]
        queues[rows, taken[rows]], queues[rows, -1] = self._apply(merges[rows])
        return queues, had_one

    def _apply(self, merges: _Numbers) -> tuple[_Numbers, _Numbers]:
        """Returns what each new token can merge with: the one before it, and the one after."""
        tokens, table, possible = self.tokens, self._table, self._possible
        left, made = merges & _POSITION, table.made[merges >> _BITS]
        right, end = left + table.widths[tokens[left]], left + table.widths[made]
        tokens[left] = tokens[end - 1] = made
        self.starts_token[right], possible[right] = False, _NO_MERGE
        before = left - table.widths[tokens[left - 1]]
        possible[before] = table.find(before, tokens[left - 1], made)
        possible[left] = table.find(left, made, tokens[end])
        return possible[before], possible[left]
