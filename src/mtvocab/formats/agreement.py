"""Comparing the IDs that two tokenizers give to the same lines.

This is the one such comparison: `verify`, the imports and the exports all use it. Both sides get
each line as it is, with nothing tidied.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokenizers import Tokenizer

Encode = Callable[[list[str]], Iterable[Sequence[int]]]  # lines to IDs, without special tokens

_EXAMPLES = 3


class Limit(NamedTuple):
    """Names a kind of text that gets other IDs on the other side, however right its files are.

    Probe lines of that kind are excused, or no export could ever pass. A user's text never is.
    """

    text: str  # such as "text that holds '▁'"
    reason: str  # such as "SentencePiece keeps it beside its own word marker"
    covers: Callable[[str], bool]  # whether a line is of this kind


class Mismatch(NamedTuple):
    """Holds a line with the IDs that each side gives it."""

    line: str
    ours: Sequence[int]
    theirs: Sequence[int]


@dataclass
class Agreement:
    """Counts the lines to which `ours` and `theirs` give other IDs, and keeps some examples.

    The two must use the same numbering.

    >>> def lengths(separator):
    ...     return lambda lines: [list(map(len, line.split(separator))) for line in lines]
    >>> tabs = Limit("text with a tab", "it parts no words there", lambda line: "\\t" in line)
    >>> agreement = Agreement(lengths(None), lengths(" "), [tabs])
    >>> agreement.probe(["a b", "a\\tb"]).differing, agreement.limits_met == [tabs]
    (0, True)
    >>> agreement.compare(["a\\tb"]).examples
    [Mismatch(line='a\\tb', ours=[1, 1], theirs=[3])]
    """

    ours: Encode
    theirs: Encode
    limits: Sequence[Limit] = ()
    lines: int = 0  # compared so far, without the excused ones
    differing: int = 0
    examples: list[Mismatch] = field(default_factory=list)  # the first that differ
    limits_met: list[Limit] = field(default_factory=list)  # those that excused a probe line

    def probe(self, lines: list[str]) -> "Agreement":
        """Compare probe lines. One that differs is excused if a limit covers it."""
        return self._count(lines, self.limits)

    def compare(self, lines: list[str]) -> "Agreement":
        """Compare a user's lines, of which every one counts."""
        return self._count(lines, ())

    def _count(self, lines: list[str], excuses: Sequence[Limit]) -> "Agreement":
        for line, ours, theirs in zip(lines, self.ours(lines), self.theirs(lines), strict=True):
            if list(ours) == list(theirs):
                self.lines += 1
            elif limit := limit_of(line, excuses):
                if limit not in self.limits_met:
                    self.limits_met.append(limit)
            else:
                self.lines += 1
                self.differing += 1
                if len(self.examples) < _EXAMPLES:
                    self.examples.append(Mismatch(line, ours, theirs))
        return self


def limit_of(line: str, limits: Iterable[Limit]) -> Limit | None:
    """Return the first of `limits` that covers `line`."""
    return next((limit for limit in limits if limit.covers(line)), None)


def encoder(backend: Tokenizer, new_ids: Sequence[int] | None = None) -> Encode:
    """Return a function that encodes with `backend`, and replaces each ID `i` by `new_ids[i]`."""

    def encode(lines: list[str]) -> list[list[int]]:
        rows = [row.ids for row in backend.encode_batch_fast(lines, add_special_tokens=False)]
        return [[new_ids[id_] for id_ in row] for row in rows] if new_ids else rows

    return encode
