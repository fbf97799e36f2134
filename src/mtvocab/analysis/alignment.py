"""Names the columns of corpora for the statistics, and guesses which translate each other."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from mtvocab._support.files import format_of
from mtvocab.core.vocabulary import ROLES
from mtvocab.corpus.aligned import side_by_side
from mtvocab.corpus.corpora import LANGUAGE_CODE, UNNAMED, Block, Corpus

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


def open_all(corpora: Sequence[Corpus]) -> list[Stream]:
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
