"""Text in one or more languages, and its simplest kinds: text files and iterables."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.arrays import WordCounts
from mtvocab._support.files import format_of, name_of, require_file, text_size
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.kinds import first_lines, warn_of_columns, warn_of_kind
from mtvocab.corpus.lines import BLOCK_BYTES, MAX_LINE_BYTES, read_blocks, too_long
from mtvocab.errors import MtvocabError, quote, warn

UNNAMED = "text"  # the language of text that was given without one

Format = Literal["tsv", "csv", "jsonl", "json", "tmx", "parquet"]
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


@dataclass(frozen=True)
class Reading:
    """What the user said about how to read."""

    format: Format | None = None  # by default, a file's name says
    header: bool | None = None
    pairs: bool = False  # without a header, the fields of a row are the columns, in order
    skip_bad_lines: bool = False


STRICT = Reading()


def text_file(path: Path, language: str, reading: Reading = STRICT) -> Corpus:
    """A sentence on each line."""
    require_file(path)
    name = name_of(path)

    def blocks() -> Iterator[Block]:
        bad = BadLines(skip=reading.skip_bad_lines)
        for index, lines in enumerate(read_blocks(path, bad=bad)):
            if index == 0 and not warn_of_kind(sample := first_lines(lines), name, from_file=True):
                warn_of_columns(sample, name, pairs_are_fine=language == UNNAMED)
                if format_of(path) == ".csv":
                    warn(f"{name}: is read as plain text. To read its columns, use --dataset.")
            yield (lines.drop_null(),)
        bad.report(name)

    return Corpus(name, (language,), blocks(), text_size(path))


def strings(texts: Iterable[object], language: str, reading: Reading = STRICT) -> Corpus:
    def good_texts() -> Iterator[object]:
        bad = BadLines(skip=True)
        for row, text in enumerate(texts, 1):
            if fault := text_fault(language, row, text):
                bad.found(row, fault)
            else:
                yield text
        bad.report(language)

    def blocks() -> Iterator[Block]:
        rows = ((text,) for text in (good_texts() if reading.skip_bad_lines else texts))
        for index, block in enumerate(row_blocks(rows, [language])):
            if index == 0:
                warn_of_kind(first_lines(block[0]), language, from_file=False)
            yield block

    return Corpus(language, (language,), blocks())


def looked_at(blocks: Iterable[Block], name: str, columns: Sequence[str]) -> Iterator[Block]:
    """The blocks of a table, with a warning for each column that does not start with sentences."""
    for index, block in enumerate(gathered(blocks)):
        if index == 0:
            for column, lines in zip(columns, block, strict=True):
                warn_of_kind(first_lines(lines), f"{name}, column {column!r}", from_file=True)
        yield block


def row_blocks(rows: Iterable[tuple[object, ...]], names: Sequence[str]) -> Iterator[Block]:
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
            joined = map(pa.concat_arrays, zip(*pending, strict=True))
            yield pending[0] if len(pending) == 1 else tuple(joined)
            pending, size = [], 0


def _to_arrow(values: tuple[object, ...], name: str, done: int) -> pa.Array:
    for row, value in enumerate(values, done + 1):
        if not isinstance(value, str):
            raise not_text(name, row, value)
    try:
        return checked(pa.array(values, pa.string()), name, done)
    except UnicodeEncodeError as error:
        raise _not_unicode(name, done + values.index(error.object) + 1, error.object) from None


def text_fault(name: str, row: int, value: object) -> MtvocabError | None:
    """What is wrong with one Python value as a sentence, if anything."""
    if not isinstance(value, str):
        return not_text(name, row, value)
    try:
        return too_long(f"{name}, row {row}") if len(value.encode()) > MAX_LINE_BYTES else None
    except UnicodeEncodeError:
        return _not_unicode(name, row, value)


def _not_unicode(name: str, row: int, value: str) -> MtvocabError:
    return MtvocabError(
        f"{name}, row {row}: {quote(value)} holds a lone surrogate, which is not text. "
        "The data must be UTF-8, and be decoded strictly."
    )


def checked(column: pa.Array | pa.ChunkedArray, name: str, done: int | None) -> pa.Array:
    """An Arrow column as lines. `done` rows came before it, if its rows have numbers."""

    def row(index: int) -> int | None:
        return None if done is None else done + index + 1

    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.null_count:
        raise not_text(name, row(pc.index(column.is_null(), True).as_py()), None)
    if len(column) and column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        raise not_text(name, row(0), column[0].as_py())
    lines = column.cast(pa.string())
    if (bad := pc.index(pc.greater(pc.binary_length(lines), MAX_LINE_BYTES), True).as_py()) >= 0:
        raise too_long(_place(name, row(bad)))
    return lines


def not_text(name: str, row: int | None, value: object) -> MtvocabError:
    return MtvocabError(
        f"{_place(name, row)}: expected a sentence as a string, but found {quote(value)}. "
        "Give one string a row, and filter out or fill the missing ones."
    )


def _place(name: str, row: int | None) -> str:
    return name if row is None else f"{name}, row {row}"


def all_lines(corpora: Iterable[Corpus]) -> Iterator[pa.Array]:
    """Every block of every language, for work that does not tell them apart."""
    return (lines for corpus in corpora for block in corpus.blocks for lines in block)


def text_bytes(lines: pa.Array) -> int:
    """The size that these lines have in a file."""
    return int(pc.sum(pc.binary_length(lines), min_count=0).as_py()) + len(lines)
