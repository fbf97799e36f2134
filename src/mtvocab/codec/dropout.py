"""BPE-dropout (Provilkov, Emelianenko and Voita, 2020) from a random generator that can be seeded.

This is the only place where mtvocab applies merges itself, because the generator of `tokenizers`
cannot be seeded. The pieces and their characters still come from `tokenizers`, and merges are drawn
as it draws them.
"""

import functools
import heapq
import itertools
import re
from collections.abc import Callable

from tokenizers import Tokenizer, models

from mtvocab.codec.bulk import words_are_independent
from mtvocab.core.backend import merged_tokens, view
from mtvocab.core.pipeline import symbols_of
from mtvocab.errors import MtvocabError, quote

_REMEMBERED_WORDS = 200_000
_WORD = re.compile(r"\S+", re.ASCII)
_GONE, _END = -1, -2  # in place of an ID

_Merge = tuple[int, int, int]  # its rank, the position of its left part, and the ID that it makes
_Piece = tuple[tuple[int, ...], list[_Merge]]  # its unmerged IDs, and their merges, sorted


def check_dropout(p: object, *backends: Tokenizer) -> None:
    if not isinstance(p, int | float) or not 0 <= p <= 1:
        raise MtvocabError(f"Dropout is a probability from 0 to 1, not {quote(p)}. Try 0.1.")
    for backend in backends:
        if not isinstance(backend.model, models.BPE):
            raise MtvocabError(f"A {type(backend.model).__name__} model has no merges to drop.")


class DropoutSampler:
    def __init__(self, backend: Tokenizer) -> None:
        self._backend = view(backend)
        self._by_word = words_are_independent(backend)
        ids = backend.get_vocab()
        self._merges = {
            (ids[left], ids[right]): (rank, ids[token])
            for rank, ((left, right), token) in enumerate(merged_tokens(backend).items())
        }
        self._parts = {made: pair for pair, (_, made) in self._merges.items()}
        symbols = symbols_of(backend)
        self._whole = {*backend.get_added_tokens_decoder(), *(ids[symbol] for symbol in symbols)}
        self._pieces = functools.lru_cache(_REMEMBERED_WORDS)(self._pieces_of)

    def sample(self, line: str, p: float, random: Callable[[], float]) -> list[int]:
        """The IDs of `line`, where each merge is skipped if `random() < p`."""
        ids: list[int] = []
        for word in _WORD.findall(line) if self._by_word else [line]:
            for units, merges in self._pieces(word):
                ids += self._merge(units, merges, p, random) if merges else units
        return ids

    def _pieces_of(self, word: str) -> list[_Piece]:
        encoding = self._backend.encode(word, add_special_tokens=False)
        pieces = []
        tokens = zip(encoding.word_ids, encoding.ids, strict=True)
        for _, group in itertools.groupby(tokens, key=lambda token: token[0]):
            ids = [id_ for _, id_ in group]
            units = tuple(ids) if len(ids) == 1 and ids[0] in self._whole else self._unmerged(ids)
            found = enumerate(map(self._merges.get, itertools.pairwise(units)))
            pieces.append((units, sorted((m[0], at, m[1]) for at, m in found if m)))
        return pieces

    def _unmerged(self, ids: list[int]) -> tuple[int, ...]:
        units, pending = [], ids[::-1]
        while pending:
            if (id_ := pending.pop()) in self._parts:
                pending += reversed(self._parts[id_])
            else:
                units.append(id_)
        return tuple(units)

    def _merge(
        self, units: tuple[int, ...], merges: list[_Merge], p: float, random: Callable[[], float]
    ) -> list[int]:
        """Take merges by rank. A skipped one waits until another has not been skipped."""
        find, pop, push = self._merges.get, heapq.heappop, heapq.heappush
        tokens = [*units, _END]  # the end is also before the start, at index -1
        queue, skipped = merges.copy(), []
        while queue:
            merge = pop(queue)
            if random() < p:
                skipped.append(merge)
                continue
            while skipped:
                push(queue, skipped.pop())
            _, left, made = merge
            right = left + 1
            while tokens[right] == _GONE:
                right += 1
            found = find((tokens[left], tokens[right]))
            if not found or found[1] != made:  # a neighbour took one of its parts
                continue
            tokens[left], tokens[right] = made, _GONE
            before = left - 1
            while tokens[before] == _GONE:
                before -= 1
            while tokens[right] == _GONE:
                right += 1
            if found := find((tokens[before], made)):
                push(queue, (found[0], before, found[1]))
            if found := find((made, tokens[right])):
                push(queue, (found[0], left, found[1]))
        return [id_ for id_ in tokens if id_ >= 0]
