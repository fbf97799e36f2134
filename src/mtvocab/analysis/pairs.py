"""Counts what is plainly wrong with the pairs of two aligned texts. It cleans nothing."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from mtvocab.analysis.encoded import Encoded

MAX_RATIO = 3.0  # of the tokens of a pair's longer side to those of its shorter
_KEPT_LINES = 5  # line numbers that are kept for each fault


@dataclass(frozen=True)
class Fault:
    """Says how many pairs have one kind of fault, and which are the first, counting from 1."""

    count: int = 0
    first_lines: tuple[int, ...] = ()


@dataclass(frozen=True)
class PairStats:
    """Holds the faults of two aligned texts.

    Their kinds are `empty`, `copies`, `extreme_ratio` and `mostly_unknown`. `faults` is empty if
    the numbers of lines differ, since the lines cannot then be paired.
    """

    source: str
    target: str
    source_lines: int
    target_lines: int
    has_roles: bool  # given as source and target, and not merely named alike
    max_ratio: float
    faults: dict[str, Fault]


class PairMeter:
    """Gathers the faults of two texts, from blocks with the same lines of each."""

    def __init__(self, max_ratio: float) -> None:
        self._max_ratio, self._done = max_ratio, 0
        self.faults: dict[str, Fault] = {}

    def add(self, source: Encoded, target: Encoded) -> None:
        """Count the faults of the next pairs."""
        for kind, has_it in _faults(source, target, self._max_ratio).items():
            lines = self._done + 1 + np.flatnonzero(has_it)
            before = self.faults.get(kind, Fault())
            first = (*before.first_lines, *lines[:_KEPT_LINES].tolist())[:_KEPT_LINES]
            self.faults[kind] = Fault(before.count + len(lines), first)
        self._done += len(source.lines)


def _faults(source: Encoded, target: Encoded, max_ratio: float) -> dict[str, NDArray[np.bool_]]:
    """Say for each kind of fault which pairs have it."""
    empty = (source.words == 0) | (target.words == 0)
    same = pc.equal(pc.utf8_trim_whitespace(source.lines), pc.utf8_trim_whitespace(target.lines))
    shorter = np.minimum(source.tokens, target.tokens)
    longer = np.maximum(source.tokens, target.tokens)
    return {
        "empty": empty,
        "copies": same.to_numpy(zero_copy_only=False) & ~empty,
        "extreme_ratio": (longer > max_ratio * shorter) & ~empty,
        "mostly_unknown": _mostly_unknown(source) | _mostly_unknown(target),
    }


def _mostly_unknown(side: Encoded) -> NDArray[np.bool_]:
    """Say which lines are at least half unknown: an unknown word can be a marker and one <unk>."""
    return (side.unknowns > 0) & (2 * side.unknowns >= side.tokens)
