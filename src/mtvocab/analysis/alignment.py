"""Which text each column of a corpus belongs to, and which columns translate each other."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from mtvocab._support.files import format_of
from mtvocab.core.vocabulary import ROLES
from mtvocab.corpus.corpora import UNNAMED, Block, Corpus

_LANGUAGE_ENDING = re.compile(r"\.(?!txt$)[a-z]{2,3}([-_][a-z]+)?")
_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Column:
    """One language of one corpus."""

    place: str  # the file, and the language if the file has several
    language: str

    @property
    def text(self) -> str:
        """The row in the statistics: the language if the user named it, or else the file."""
        return self.place if self.language in (UNNAMED, *ROLES) else self.language

    @property
    def likely_language(self) -> str:
        """The language, or else the ending of the file if that could be one, or else nothing."""
        return _ending(self.place) if self.language == UNNAMED else self.language


@dataclass(frozen=True)
class Stream:
    """A corpus that is being read."""

    columns: tuple[Column, ...]
    blocks: Iterator[Block]


Step = dict[Column, pa.Array]  # the same lines of aligned columns


def open_all(corpora: Sequence[Corpus]) -> list[Stream]:
    """Name every column. Nothing is read yet."""
    uses = Counter(corpus.name for corpus in corpora for _ in corpus.languages)

    def column(corpus: Corpus, language: str) -> Column:
        is_plain = uses[corpus.name] == 1 or corpus.name == language or language == UNNAMED
        return Column(corpus.name if is_plain else f"{corpus.name}:{language}", language)

    return [
        Stream(tuple(column(corpus, name) for name in corpus.languages), iter(corpus.blocks))
        for corpus in corpora
    ]


def aligned_groups(streams: Sequence[Stream]) -> list[list[Stream]]:
    """Every stream once, with those that should have the same lines. The source comes first."""
    plain = [stream for stream in streams if len(stream.columns) == 1]
    with_role = [stream for stream in plain if stream.columns[0].language in ROLES]
    others = [stream for stream in plain if stream.columns[0].language not in ROLES]
    with_role.sort(key=lambda stream: stream.columns[0].language != "src")
    groups = [*_by_position(with_role), *(_by_stem(others) or _by_position(others))]
    grouped = {stream.columns for group in groups for stream in group}
    return [*groups, *([stream] for stream in streams if stream.columns not in grouped)]


def _by_stem(streams: Sequence[Stream]) -> list[list[Stream]]:
    """Files whose names differ only in the language, such as `val.de` and `val.en.gz`."""

    def stem(stream: Stream) -> str:
        place = stream.columns[0].place
        return place.lower().rpartition(ending)[0] if (ending := _ending(place)) else place

    groups = grouped_by(stem, streams)
    return [group for group in groups if 1 < len(group) == len(set(map(_language, group)))]


def _by_position(streams: Sequence[Stream]) -> list[list[Stream]]:
    """The nth file of each language, if each language has as many."""
    by_language = grouped_by(_language, streams)
    # Three files with no sign of a language are more likely the parts of one text.
    unnamed = any(stream.columns[0].language == UNNAMED for stream in streams)
    if len(set(map(len, by_language))) != 1 or (unnamed and len(by_language) != 2):
        return []
    return [list(group) for group in zip(*by_language, strict=True)]


def _language(stream: Stream) -> str:
    (column,) = stream.columns
    return column.likely_language or column.place


def _ending(name: str) -> str:
    """
    >>> [_ending(name) for name in ("val.de.gz", "val.pt-BR", "val.txt", "part.001")]
    ['.de', '.pt-br', '', '']
    """
    ending = format_of(Path(name))
    return ending if _LANGUAGE_ENDING.fullmatch(ending) else ""


def grouped_by(key: Callable[[_T], Hashable], items: Iterable[_T]) -> list[list[_T]]:
    groups: dict[Hashable, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def in_step(group: Sequence[Stream]) -> Iterator[Step]:
    """The same lines of every column at a time. A column that has ended is left out."""
    readers = {stream.columns: _filled(stream.blocks) for stream in group}
    waiting = {key: block for key, blocks in readers.items() if (block := next(blocks, None))}
    while waiting:
        size = min(len(block[0]) for block in waiting.values())
        yield {
            column: lines[:size]
            for columns, block in waiting.items()
            for column, lines in zip(columns, block, strict=True)
        }
        for columns, block in list(waiting.items()):
            if len(block[0]) > size:
                waiting[columns] = tuple(lines[size:] for lines in block)
            elif following := next(readers[columns], None):
                waiting[columns] = following
            else:
                del waiting[columns]


def _filled(blocks: Iterator[Block]) -> Iterator[Block]:
    """The blocks that have lines. Reading ahead closes a small file: hundreds can be aligned."""
    filled = (block for block in blocks if len(block[0]))
    return itertools.chain(list(itertools.islice(filled, 2)), filled)
