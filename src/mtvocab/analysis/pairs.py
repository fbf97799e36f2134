"""Guesses which texts translate each other, and counts what is plainly wrong with their pairs.

Each language of each corpus is a `Column`. Columns that should have the same lines are read side
by side, and a `PairCheck` holds each against the first of its group. Nothing is cleaned.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mtvocab._support.files import format_of
from mtvocab.analysis.meter import Encoded
from mtvocab.analysis.tables import Table, by_short_name
from mtvocab.core.vocabulary import ROLES
from mtvocab.corpus.corpora import LANGUAGE_CODE, UNNAMED, Block, Corpus, side_by_side

MAX_RATIO = 3.0  # of the tokens of a pair's longer side to those of its shorter
_KEPT_LINES = 5  # line numbers that are kept for each fault
_NAMED_PAIRS = 3  # in a note
_PROBLEMS = {
    "empty": "an empty side",
    "copies": "a copy of the source",
    "extreme_ratio": "a length ratio over {:g}",
    "mostly_unknown": "a mostly unknown side",
}
# As a file's last ending, three letters are likely a language or a side too: .deu, .src.
_LANGUAGE_ENDING = re.compile(rf"\.(?!txt$)({LANGUAGE_CODE}|[a-z]{{3}})([-_][a-z]+)?")
_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Column:
    """Identifies one language of one corpus."""

    place: str  # the file, and the language if the file has several
    language: str

    @property
    def text(self) -> str:
        """Name this column's row in the statistics: its language if named, or else its file."""
        return self.place if self.language in (UNNAMED, *ROLES) else self.language

    @property
    def likely_language(self) -> str:
        """Return the language, or else the file's ending if that could be one, or else ''."""
        return _language_ending(self.place) if self.language == UNNAMED else self.language


@dataclass(frozen=True)
class Stream:
    """Holds a corpus's named columns, and its blocks that are still to be read."""

    columns: tuple[Column, ...]
    blocks: Iterator[Block]


Step = dict[Column, pa.Array]  # the same lines of aligned columns


def streams_of(corpora: Sequence[Corpus]) -> list[Stream]:
    """Return a stream for each corpus, with every column named. Nothing is read yet."""
    uses = Counter(corpus.name for corpus in corpora for _ in corpus.languages)

    def column(corpus: Corpus, language: str) -> Column:
        is_plain = uses[corpus.name] == 1 or corpus.name == language or language == UNNAMED
        return Column(corpus.name if is_plain else f"{corpus.name}:{language}", language)

    return [
        Stream(tuple(column(corpus, name) for name in corpus.languages), iter(corpus.blocks))
        for corpus in corpora
    ]


def aligned_groups(streams: Sequence[Stream]) -> list[list[Stream]]:
    """Group the streams that should have the same lines, source first. The rest stand alone."""
    plain = [stream for stream in streams if len(stream.columns) == 1]
    with_role = [stream for stream in plain if stream.columns[0].language in ROLES]
    others = [stream for stream in plain if stream.columns[0].language not in ROLES]
    with_role.sort(key=lambda stream: stream.columns[0].language != "src")
    groups = _grouped_by_position(with_role)
    groups += _grouped_by_stem(others) or _grouped_by_position(others)
    grouped = {stream.columns for group in groups for stream in group}
    return [*groups, *([stream] for stream in streams if stream.columns not in grouped)]


def _grouped_by_stem(streams: Sequence[Stream]) -> list[list[Stream]]:
    """Group files whose names differ only in the language, such as `val.de` and `val.en.gz`."""

    def stem(stream: Stream) -> str:
        place = stream.columns[0].place
        return place.lower().rpartition(ending)[0] if (ending := _language_ending(place)) else place

    groups = grouped_by(stem, streams)
    return [group for group in groups if 1 < len(group) == len(set(map(_language_or_place, group)))]


def _grouped_by_position(streams: Sequence[Stream]) -> list[list[Stream]]:
    """Group the nth files of all languages, if every language has the same number of files."""
    by_language = grouped_by(_language_or_place, streams)
    # Three files with no sign of a language are more likely the parts of one text.
    unnamed = any(stream.columns[0].language == UNNAMED for stream in streams)
    if len(set(map(len, by_language))) != 1 or (unnamed and len(by_language) != 2):
        return []
    return [list(group) for group in zip(*by_language, strict=True)]


def _language_or_place(stream: Stream) -> str:
    (column,) = stream.columns
    return column.likely_language or column.place


def _language_ending(name: str) -> str:
    """Return a file's ending if it could name a language, and else ''.

    >>> [_language_ending(name) for name in ("val.de.gz", "val.pt-BR", "val.txt", "part.001")]
    ['.de', '.pt-br', '', '']
    """
    ending = format_of(Path(name))
    return ending if _LANGUAGE_ENDING.fullmatch(ending) else ""


def counterparts(languages: Mapping[str, str | None]) -> list[tuple[str, str]]:
    """Pair the nth text of one language with the nth of the other, if there are two languages.

    A text's language is the one it was given, or else the ending of its name, or else that name.

    >>> counterparts(dict.fromkeys(["a.de", "b.de", "a.en", "b.en"], UNNAMED))
    [('a.de', 'a.en'), ('b.de', 'b.en')]
    """
    for language_of in (languages.get, lambda name: format_of(Path(name)), str):
        if len(groups := grouped_by(language_of, languages)) == 2:
            return list(zip(*groups, strict=False))
    return []


def grouped_by(key: Callable[[_T], Hashable], items: Iterable[_T]) -> list[list[_T]]:
    """Group the items that have the same key, in the order in which the keys first occur."""
    groups: dict[Hashable, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def in_step(group: Sequence[Stream]) -> Iterator[Step]:
    """Yield the same lines of every column at a time. A column that has ended is left out."""
    for blocks in side_by_side({stream.columns: stream.blocks for stream in group}):
        yield {
            column: lines
            for columns, block in blocks.items()
            for column, lines in zip(columns, block, strict=True)
        }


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


class PairCheck:
    """Gathers the faults of each column against the first of its group, which is its source."""

    def __init__(self, groups: Sequence[Sequence[Stream]], max_ratio: float) -> None:
        self._max_ratio = max_ratio
        self._source_of: dict[Column, Column] = {}
        for group in groups:
            source, *targets = (column for stream in group for column in stream.columns)
            self._source_of |= dict.fromkeys(targets, source)
        self._lines: Counter[Column] = Counter()
        self._faults: dict[Column, dict[str, Fault]] = defaultdict(dict)  # by target

    def add(self, step: Mapping[Column, Encoded]) -> None:
        """Count the faults in the next lines of a group."""
        for column, block in step.items():
            source = self._source_of.get(column)
            if source and source in step:
                faults = self._faults[column]
                for kind, has_it in _faults(step[source], block, self._max_ratio).items():
                    lines = self._lines[column] + 1 + np.flatnonzero(has_it)
                    before = faults.get(kind, Fault())
                    first = (*before.first_lines, *lines[:_KEPT_LINES].tolist())[:_KEPT_LINES]
                    faults[kind] = Fault(before.count + len(lines), first)
            self._lines[column] += len(block.lines)

    def result(self) -> dict[str, list[PairStats]]:
        """Return what was found in each two columns, under the name of the target's text."""
        found: dict[str, list[PairStats]] = {}
        for target, source in self._source_of.items():
            stats = PairStats(
                source=source.place,
                target=target.place,
                source_lines=self._lines[source],
                target_lines=self._lines[target],
                has_roles=target.language in ROLES,
                max_ratio=self._max_ratio,
                faults=self._faults[target] if self._lines[source] == self._lines[target] else {},
            )
            found.setdefault(target.text, []).append(stats)
        return found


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


def _problems(pair: PairStats) -> dict[str, Fault]:
    """Return the faults that a pair of texts has, each under its description."""
    found = {kind: fault for kind, fault in pair.faults.items() if fault.count}
    return {_PROBLEMS[kind].format(pair.max_ratio): fault for kind, fault in found.items()}


def fault_warnings(pairs: Sequence[PairStats]) -> list[str]:
    """Return a sentence of the report for each kind of fault that was found."""
    totals: Counter[str] = Counter()
    for pair in pairs:
        totals.update({problem: fault.count for problem, fault in _problems(pair).items()})
    return [
        f"In {count:,} of the pairs there is {problem}. “Aligned texts” gives the first lines."
        for problem, count in totals.items()
    ]


def faults_table(pairs: Sequence[PairStats]) -> Table:
    """Return a table with a row for each fault found, and notes on the texts that have none."""
    places = {place: place for pair in pairs for place in (pair.source, pair.target)}
    short = {place: name for name, place in by_short_name(places).items()}
    rows, sound, uneven = [], [], []
    for pair in pairs:
        source, target = short[pair.source], short[pair.target]
        for problem, fault in _problems(pair).items():
            count, share = f"{fault.count:,}", f"{fault.count / pair.source_lines:.2%}"
            first = ", ".join(map(str, fault.first_lines))
            rows.append([f"{source} → {target}", problem, count, share, first])
        if not pair.faults:
            uneven.append(f"{source} has {pair.source_lines:,} and {target} {pair.target_lines:,}")
        elif not _problems(pair):
            sound.append(f"{source} → {target}")
    notes = []
    if sound:
        notes.append(
            f"No empty sides, copies of the source, length ratios over {pairs[0].max_ratio:g} "
            f"or mostly unknown lines in {_some(sound)}."
        )
    if uneven:
        notes.append(f"Not checked as pairs, because the numbers of lines differ: {_some(uneven)}.")
    header = ["Aligned texts", "Problem", "Pairs", "Share", "First lines"]
    return Table(header, rows, "\n".join(notes), labels=2)


def _some(items: Sequence[str]) -> str:
    """Join the first few items, and count the rest.

    >>> _some("abcde")
    'a; b; c and 2 more'
    """
    named, rest = items[:_NAMED_PAIRS], items[_NAMED_PAIRS:]
    return "; ".join(named) + (f" and {len(rest)} more" if rest else "")
