"""Text in one or more languages, and its simple kinds: files, pair files, iterables."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.arrays import WordCounts
from mtvocab._support.files import name_of, require_file, text_size
from mtvocab.corpus.lines import BLOCK_BYTES, MAX_LINE_BYTES, read_blocks, too_long
from mtvocab.errors import MtvocabError, quote, warn

Block = tuple[pa.Array, ...]  # the same lines of each language


class Counted(NamedTuple):
    """A share of one language's text, which was counted where it lies."""

    column: int  # among the corpus's languages
    words: WordCounts
    sentences: int
    samples: list[str]


@dataclass(frozen=True)
class Corpus:
    """Text that is read once, block by block."""

    name: str
    languages: tuple[str, ...]
    blocks: Iterable[Block]
    size: int | None = None  # in bytes, for progress
    counted: Iterable[Counted] | None = None  # read in place of `blocks`, to count words


def text_file(path: Path, language: str) -> Corpus:
    require_file(path)
    blocks = ((lines,) for lines in read_blocks(path))
    return Corpus(name_of(path), (language,), blocks, text_size(path))


def tab_separated(path: Path) -> Iterator[pa.Array]:
    """Lines in which quotes are text, with a warning if the file's writer meant otherwise."""
    for index, lines in enumerate(read_blocks(path)):
        if index == 0:
            escaped = pc.match_substring_regex(lines, r'(^|\t)"[^"\t]*""([^"\t]|"")*"(\t|$)')
            wrapped = pc.match_substring_regex(lines, r'^(".*"\t".*")?$')
            row = 0 if pc.all(wrapped).as_py() else pc.index(escaped, True).as_py()
            if row >= 0 and lines[row].as_py():
                warn(
                    f"{name_of(path)}:{row + 1}: {quote(lines[row].as_py())} looks quoted by a "
                    "spreadsheet, but between tabs every quote counts as text. Save the file "
                    "without quoting, or as CSV."
                )
        yield lines


def pair_file(path: Path) -> Corpus:
    """A file of `source<TAB>target` lines. A blank line is an empty pair."""

    def blocks() -> Iterator[Block]:
        done = 0
        for lines in tab_separated(path):
            blank = pc.equal(pc.ascii_trim_whitespace(lines), "")
            fields = pc.split_pattern(pc.if_else(blank, "\t", lines), "\t")
            if (bad := pc.index(pc.equal(fields.value_lengths(), 2), False).as_py()) >= 0:
                raise MtvocabError(
                    f"{name_of(path)}:{done + bad + 1}: {quote(lines[bad].as_py())} has "
                    f"{len(fields[bad]) - 1} tabs, but a pair has exactly one, between source and "
                    "target. Remove other columns and tabs, or give each side as a file of its own."
                )
            yield pc.list_element(fields, 0), pc.list_element(fields, 1)
            done += len(lines)

    require_file(path)
    return Corpus(name_of(path), ("src", "tgt"), blocks(), text_size(path))


def strings(texts: Iterable[object], language: str) -> Corpus:
    return Corpus(language, (language,), row_blocks(((text,) for text in texts), (language,)))


def row_blocks(rows: Iterable[tuple[object, ...]], names: tuple[str, ...]) -> Iterator[Block]:
    """Gather rows of Python strings into blocks. `names` are the columns, for errors."""

    def small_blocks() -> Iterator[Block]:
        remaining, done = iter(rows), 0
        while batch := list(itertools.islice(remaining, 1024)):
            columns = zip(names, zip(*batch, strict=True), strict=True)
            yield tuple(_to_arrow(values, name, done) for name, values in columns)
            done += len(batch)

    return gathered(small_blocks())


def gathered(blocks: Iterable[Block]) -> Iterator[Block]:
    """Join small blocks until they are worth a thread's time."""
    pending: list[Block] = []
    size = 0
    for block in itertools.chain(blocks, [()]):
        if block:
            pending.append(block)
            size += sum(lines.nbytes for lines in block)
        if pending and (size >= BLOCK_BYTES or not block):
            yield tuple(map(pa.concat_arrays, zip(*pending, strict=True)))
            pending, size = [], 0


def _to_arrow(values: tuple[object, ...], name: str, done: int) -> pa.Array:
    for row, value in enumerate(values, done + 1):
        if not isinstance(value, str):
            raise not_text(name, row, value)
    try:
        return checked(pa.array(values, pa.string()), name, done)
    except UnicodeEncodeError as error:
        raise MtvocabError(
            f"{name}, row {done + values.index(error.object) + 1}: {quote(error.object)} holds a "
            "lone surrogate, which is not text. Decode the data as UTF-8, strictly."
        ) from None


def checked(column: pa.Array | pa.ChunkedArray, name: str, done: int) -> pa.Array:
    """An Arrow column as lines. `done` rows came before it."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.null_count:
        raise not_text(name, done + pc.index(column.is_null(), True).as_py() + 1, None)
    if len(column) and column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        raise not_text(name, done + 1, column[0].as_py())
    lines = column.cast(pa.string())
    if (bad := pc.index(pc.greater(pc.binary_length(lines), MAX_LINE_BYTES), True).as_py()) >= 0:
        raise too_long(f"{name}, row {done + bad + 1}")
    return lines


def not_text(name: str, row: int, value: object) -> MtvocabError:
    return MtvocabError(
        f"{name}, row {row}: expected a sentence as a string, but found {quote(value)}. "
        "Give one string a row, and filter out or fill the missing ones."
    )


def all_lines(sources: Iterable[Corpus]) -> Iterator[pa.Array]:
    """Every block of every language, for work that does not tell them apart."""
    return (lines for source in sources for block in source.blocks for lines in block)


def text_bytes(lines: pa.Array) -> int:
    """The size that these lines have in a file."""
    return int(pc.sum(pc.binary_length(lines), min_count=0).as_py()) + len(lines)
