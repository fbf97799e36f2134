"""Samples BPE-dropout (Provilkov, Emelianenko and Voita, 2020) from a generator that takes a seed.

This is the only place where mtvocab applies merges itself, because the generator of `tokenizers`
cannot be seeded. The pieces and their characters still come from `tokenizers`, and merges are drawn
as it draws them.
"""

import array
import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, models

from mtvocab._support.arrays import spans
from mtvocab.codec.bulk import words_are_independent
from mtvocab.core.backend import merged_tokens, tokens_of
from mtvocab.core.pipeline import symbols_of
from mtvocab.core.standard import standard_copy
from mtvocab.errors import MtvocabError, quote
from mtvocab.specials import END_SYMBOL, WORD_END, WORD_START

_REMEMBERED_WORDS = 200_000
_LONGEST_PIECE = 256  # characters; time is quadratic in it, so a longer one is cut between tokens
_USUAL_PIECE = 32  # longer ones go apart, since the longest sets the width of all queues
_UNITS_AT_ONCE = 32 << 10  # merging takes about 100 bytes for each
_STEPS = 3  # for each position, at most: its first merge, and two that follow from a merge
_MOST_SKIPS = np.iinfo(np.int16).max

_PACKED = np.dtype(np.intc)  # units are stored as bytes, which join many times as fast as tuples

_WORD_STARTS = (WORD_START, "Ġ")  # the second is how a byte-level vocabulary spells a space
_WORD_ENDS = (WORD_END, END_SYMBOL)

# A possible merge is one number, so that merges sort as they are tried: by rank, then by position.
_BITS = 32
_POSITION = (1 << _BITS) - 1
_NO_MERGE = np.iinfo(np.int64).max

_Numbers = NDArray[np.int64]
_Units = tuple[int, ...]
_Draw = Callable[[int], bytes]  # returns that many random bytes


def check_dropout(p: object, *backends: Tokenizer) -> None:
    """Refuse a `p` that is no probability, and a backend whose model is not BPE."""
    if not isinstance(p, int | float) or not 0 <= p <= 1:
        raise MtvocabError(f"Dropout is a probability from 0 to 1, not {quote(p)}. Try 0.1.")
    for backend in backends:
        if not isinstance(backend.model, models.BPE):
            raise MtvocabError(
                f"Dropout skips the merges of BPE, but a {type(backend.model).__name__} model has "
                "no merges to drop. Encode without dropout."
            )


class DropoutSampler:
    """Cuts text into tokens while it skips merges at random. Safe to share between threads.

    >>> import random
    >>> from mtvocab.core.pipeline import SPECIAL_TOKENS, TextSettings, build_backend
    >>> tokens = [*SPECIAL_TOKENS, "▁", "a", "b", "▁a", "▁ab"]
    >>> sampler = DropoutSampler(build_backend(TextSettings(), tokens, [("▁", "a"), ("▁a", "b")]))
    >>> for p in (0, 0.5, 1):
    ...     rows = sampler.sample(["ab"] * 100, p, random.Random(0).randbytes)
    ...     print(p, sorted({" ".join(tokens[id_] for id_ in row) for row in rows}))
    0 ['▁ab']
    0.5 ['▁ a b', '▁a b', '▁ab']
    1 ['▁ a b']

    The plain call gives `▁ab`. Its merges are undone, which leaves the *units* `▁ a b`, and are
    then made again. With p = 0.5, half of the rows skip the first merge, and stay `▁ a b`. Of the
    others, half skip the second.
    """

    def __init__(self, backend: Tokenizer) -> None:
        self._backend = standard_copy(backend)
        self._by_word = words_are_independent(backend)
        ids = backend.get_vocab()
        self._separator = len(ids)  # a unit that ends each piece, and merges with nothing
        merges = [(ids[a], ids[b], ids[made]) for (a, b), made in merged_tokens(backend).items()]
        self._parts = {made: (left, right) for left, right, made in merges}
        symbols = symbols_of(backend)
        self._whole = {*backend.get_added_tokens_decoder(), *(ids[symbol] for symbol in symbols)}
        self._units = functools.cache(self._units_of)
        self._table = _MergeTable(merges, [len(self._units(id_)) for id_ in range(len(ids) + 1)])
        self._text_words = _UnitCache(self._unmerge_texts)
        self._id_words = _UnitCache(self._unmerge_written_ids)

    def sample(self, lines: Sequence[str], p: float, randbytes: _Draw) -> list[list[int]]:
        """Return the IDs of each line, where each merge is skipped with probability `p`.

        Each line takes its own stretch of the random bytes, so batches of any size give the same.
        """
        words = [line.split(" ") if self._by_word else [line] for line in lines]
        return self._merge(self._text_words.units_of(words), p, randbytes)

    def resample(
        self, rows: Sequence[Sequence[int]], p: float, randbytes: _Draw
    ) -> list[list[int]]:
        """Cut rows of IDs afresh, as `sample` would cut their text."""
        words = ["".join(map(self._written.__getitem__, row)).split() for row in rows]
        return self._merge(self._id_words.units_of(words), p, randbytes)

    def _merge(self, rows: list[bytes], p: float, randbytes: _Draw) -> list[list[int]]:
        """Merge rows of units into rows of tokens, a bounded number of pieces at a time."""
        units = np.frombuffer(b"".join(rows), _PACKED)
        tokens, starts_token = units.copy(), units != self._separator
        bounds = np.append(0, np.flatnonzero(~starts_token) + 1)
        for first, last in spans(np.diff(bounds), _UNITS_AT_ONCE) if p < 1 else ():
            part = slice(bounds[first], bounds[last])
            pieces = _Pieces(units[part].astype(np.int64), self._separator, self._table)
            pieces.merge(_skips(_STEPS * len(pieces.tokens), p, randbytes))
            tokens[part], starts_token[part] = pieces.tokens, pieces.starts_token
        starts = np.flatnonzero(starts_token)
        row_ends = np.cumsum([len(row) // _PACKED.itemsize for row in rows])
        ids, ends = tokens[starts].tolist(), np.searchsorted(starts, row_ends).tolist()
        return [ids[start:end] for start, end in itertools.pairwise([0, *ends])]

    @functools.cached_property
    def _written(self) -> list[str]:
        """Each ID in digits, with a space where its token has one, so that `split` finds words."""
        added, written = self._backend.get_added_tokens_decoder(), []
        for id_, token in enumerate(tokens_of(self._backend)):
            before = " " if id_ in added or token.startswith(_WORD_STARTS) else ""
            after = " " if id_ in added or token.endswith(_WORD_ENDS) else ""
            written.append(f"{before}{id_},{after}")
        return written

    def _unmerge_texts(self, texts: list[str]) -> list[_Units]:
        encodings = self._backend.encode_batch(texts, add_special_tokens=False)
        return [self._unmerge(encoding.ids, encoding.word_ids) for encoding in encodings]

    def _unmerge_written_ids(self, words: list[str]) -> list[_Units]:
        """Return the units of words that are written as IDs, such as `"7,12,"`.

        IDs do not say where a piece ends, so each word is decoded and encoded again. If that gives
        other units, as after an unknown character, only symbols and added tokens end its pieces.
        """
        rows = [list(map(int, word.split(",")[:-1])) for word in words]
        again = self._unmerge_texts(self._backend.decode_batch(rows, skip_special_tokens=False))
        found = []
        for ids, by_text in zip(rows, again, strict=True):
            pieces = [place if id_ in self._whole else -1 for place, id_ in enumerate(ids)]
            by_ids = self._unmerge(ids, pieces)
            one, other = ([u for u in units if u != self._separator] for units in (by_text, by_ids))
            found.append(by_text if one == other else by_ids)
        return found

    def _unmerge(self, ids: list[int], pieces: Sequence[int | None]) -> _Units:
        """Return the units of `ids`, with a separator wherever their number in `pieces` changes."""
        units: list[int] = []
        start = 0
        for id_, piece, following in itertools.zip_longest(ids, pieces, pieces[1:]):
            is_whole = id_ in self._whole and len(units) == start and piece != following
            units += (id_,) if is_whole else self._units(id_)
            if piece != following or len(units) - start >= _LONGEST_PIECE:
                units.append(self._separator)
                start = len(units)
        return tuple(units)

    def _units_of(self, id_: int) -> _Units:
        """Return the IDs from which the merges make a token."""
        if id_ not in self._parts:
            return (id_,)
        left, right = self._parts[id_]
        return self._units(left) + self._units(right)


class _UnitCache:
    """Remembers the units of words, and starts afresh when it is full."""

    def __init__(self, unmerge: Callable[[list[str]], list[_Units]]) -> None:
        self._unmerge = unmerge
        self._known: dict[str, bytes] = {}

    def units_of(self, rows: list[list[str]]) -> list[bytes]:
        """Return the units of each row of words, end to end, packed as `_PACKED` numbers."""
        known = self._known  # another thread may replace it meanwhile
        if len(known) > _REMEMBERED_WORDS:
            known = self._known = {}
        new = list(set().union(*rows).difference(known))
        for word, units in zip(new, self._unmerge(new), strict=True):
            known[word] = array.array(_PACKED.char, units).tobytes()
        return [b"".join(map(known.__getitem__, row)) for row in rows]


def _skips(size: int, p: float, randbytes: _Draw) -> NDArray[np.int16]:
    """Draw, for each of `size` steps, how many merges are skipped before one is taken.

    That is n or more with probability p ** n, so it is the logarithm of a uniform number to base p.
    """
    uniform = (np.frombuffer(randbytes(4 * size), "<u4") + 0.5) / 2**32
    skips, some = np.zeros(size, np.int16), np.flatnonzero(uniform < p)
    skips[some] = np.minimum(np.emath.logn(p, uniform[some]), _MOST_SKIPS) if p else 0
    return skips


class _MergeTable:
    """Finds the merges for many pairs of tokens at once."""

    def __init__(self, merges: list[tuple[int, int, int]], widths: list[int]) -> None:
        lefts, rights, self.made = np.array(merges, np.int64).reshape(-1, 3).T.copy()  # by rank
        self.widths = np.array(widths)  # by ID: how many positions a token covers
        pairs = np.append(lefts << _BITS | rights, _NO_MERGE)
        self._ranks, self._pairs = np.argsort(pairs), np.sort(pairs)

    def find(self, positions: _Numbers, lefts: _Numbers, rights: _Numbers) -> _Numbers:
        """Return the possible merge of the pair at each position, or `_NO_MERGE`."""
        pairs = lefts << _BITS | rights
        found = self._pairs.searchsorted(pairs)
        merges = self._ranks[found] << _BITS | positions
        return np.where(self._pairs[found] == pairs, merges, _NO_MERGE)


class _Pieces:
    """Holds the units of many pieces end to end, and has them all take their next merge at once."""

    def __init__(self, units: _Numbers, separator: int, table: _MergeTable) -> None:
        self.tokens = units  # a token stands at the first and at the last position that it covers
        self.starts_token = units != separator
        self._table = table
        # By position: the merge of the token that starts there with the next one.
        self._possible = table.find(np.arange(len(units)), units, np.roll(units, -1))

    def merge(self, skips: NDArray[np.int16]) -> None:
        """Merge each piece until no merge is left that it does not skip.

        Each piece has a queue of its possible merges. A skipped one stays in the queue, and gets
        another chance once a later one has been taken. That is how `tokenizers` draws them.
        """
        ends = np.flatnonzero(~self.starts_token)
        starts = np.append(0, ends + 1)[:-1]
        lengths = ends - starts
        for group in (lengths <= _USUAL_PIECE, lengths > _USUAL_PIECE):
            positions = starts[group, None] + np.arange(lengths[group].max(initial=0) + 1)
            queues = self._possible[np.minimum(positions, ends[group, None])]
            steps = _STEPS * starts[group]
            while len(queues):
                queues, going = self._step(queues, skips[steps])
                queues, steps = queues[going], steps[going] + 1

    def _step(
        self, queues: _Numbers, skips: NDArray[np.int16]
    ) -> tuple[_Numbers, NDArray[np.bool_]]:
        """Take the merge that follows the skipped ones. Return the queues, and which had one."""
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
        """Make the merges. Return each new token's possible merges, to its left and its right."""
        tokens, table, possible = self.tokens, self._table, self._possible
        left, made = merges & _POSITION, table.made[merges >> _BITS]
        right, end = left + table.widths[tokens[left]], left + table.widths[made]
        tokens[left] = tokens[end - 1] = made
        self.starts_token[right], possible[right] = False, _NO_MERGE
        before = left - table.widths[tokens[left - 1]]
        possible[before] = table.find(before, tokens[left - 1], made)
        possible[left] = table.find(left, made, tokens[end])
        return possible[before], possible[left]
