"""Defines `Corpus`, makes one of a text file or of strings, and builds the blocks of any."""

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
from mtvocab.corpus.columns import Columns, column_place
from mtvocab.corpus.kinds import lines_to_judge, warn_of_columns, warn_of_kind
from mtvocab.corpus.lines import BLOCK_BYTES, MAX_LINE_BYTES, read_blocks, too_long
from mtvocab.errors import MtvocabError, quote, warn

UNNAMED = "text"  # the language of text that was given without one

# A pattern for a language code in its customary case, such as de, pt-BR, zh_Hant or eng_Latn. It
# leaves out three bare letters: too many words and file endings have that shape.
LANGUAGE_CODE = r"[a-z]{2}(?:[-_][A-Z][A-Za-z]{1,3})?|[a-z]{3}_[A-Z][a-z]{3}"

_ROWS_AT_ONCE = 1024  # that go from Python into Arrow

Format = Literal["tsv", "csv", "jsonl", "json", "tmx", "parquet"]
Block = tuple[pa.Array, ...]  # the same lines of each language


class CountedPart(NamedTuple):
    """Holds some of one language's word counts, from text that was counted elsewhere (in Spark)."""

    column: int  # the index among the corpus's languages
    words: WordCounts
    sentences: int
    samples: list[str]


@dataclass(frozen=True)
class Corpus:
    """Holds text in one or more aligned languages, which can be read once, block by block."""

    name: str
    languages: tuple[str, ...]
    blocks: Iterable[Block]
    size: int | None = None  # in bytes, for progress
    counted: Iterable[CountedPart] | None = None  # read in place of `blocks`, to count words


@dataclass(frozen=True)
class Reading:
    """Holds what the user said about how to read the files."""

    format: Format | None = None  # by default, a file's name says
    header: bool | None = None  # whether numbered columns have a header; by default, a guess
    pairs: bool = False  # without a header, the fields of a row are the columns, in order
    skip_bad_lines: bool = False


DEFAULT_READING = Reading()


def text_file(path: Path, language: str, reading: Reading = DEFAULT_READING) -> Corpus:
    """Return the corpus of a file that has a sentence on each line."""
    require_file(path)
    name = name_of(path)

    def blocks() -> Iterator[Block]:
        bad = BadLines(skip=reading.skip_bad_lines)
        for index, lines in enumerate(read_blocks(path, bad=bad)):
            if index == 0 and not warn_of_kind(
                sample := lines_to_judge(lines), name, from_file=True
            ):
                warn_of_columns(sample, name, pairs_are_fine=language == UNNAMED)
                if format_of(path) == ".csv":
                    warn(f"{name}: is read as plain text. To read its columns, use --dataset.")
            yield (lines.drop_null(),)
        bad.report(name)

    return Corpus(name, (language,), blocks(), text_size(path))


def strings(texts: Iterable[object], language: str, reading: Reading = DEFAULT_READING) -> Corpus:
    """Return the corpus of an iterable that gives one sentence at a time."""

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
                warn_of_kind(lines_to_judge(block[0]), language, from_file=False)
            yield block

    return Corpus(language, (language,), blocks())


def table_corpus(
    name: str, columns: Columns, blocks: Iterable[Block], size: int | None = None
) -> Corpus:
    """Return the corpus of a table's blocks. It warns of a column that does not hold sentences."""

    def inspected() -> Iterator[Block]:
        for index, block in enumerate(join_small_blocks(blocks)):
            if index == 0:
                for column, lines in zip(columns.values(), block, strict=True):
                    warn_of_kind(lines_to_judge(lines), column_place(name, column), from_file=True)
            yield block

    return Corpus(name, tuple(columns), inspected(), size)


def row_blocks(rows: Iterable[tuple[object, ...]], names: Sequence[str]) -> Iterator[Block]:
    """Gather rows of Python strings into blocks. `names` are the columns, for errors."""

    def small_blocks() -> Iterator[Block]:
        remaining, done = iter(rows), 0
        while batch := list(itertools.islice(remaining, _ROWS_AT_ONCE)):
            columns = zip(names, zip(*batch, strict=True), strict=True)
            yield tuple(_to_arrow(values, name, done) for name, values in columns)
            done += len(batch)

    return join_small_blocks(small_blocks())


def join_small_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """Join consecutive blocks until they have `BLOCK_BYTES`, which is worth a thread's time."""
    pending: list[Block] = []
    size = 0
    for block in itertools.chain(blocks, [()]):  # the empty tuple marks the end
        if block:
            pending.append(block)
            size += sum(lines.nbytes for lines in block)
        if pending and (size >= BLOCK_BYTES or not block):
            joined = map(pa.concat_arrays, zip(*pending, strict=True))
            yield pending[0] if len(pending) == 1 else tuple(joined)
            pending, size = [], 0


def _to_arrow(values: tuple[object, ...], name: str, done: int) -> pa.Array:
    """Turn Python strings into lines. `done` rows came before them."""
    for row, value in enumerate(values, done + 1):
        if not isinstance(value, str):
            raise not_text(name, row, value)
    try:
        return as_lines(pa.array(values, pa.string()), name, done)
    except UnicodeEncodeError as error:
        raise _not_unicode(name, done + values.index(error.object) + 1, error.object) from None


def text_fault(name: str, row: int, value: object) -> MtvocabError | None:
    """Return the error that says why a Python value is no sentence, or None if it is one."""
    if not isinstance(value, str):
        return not_text(name, row, value)
    try:
        return too_long(f"{name}, row {row}") if len(value.encode()) > MAX_LINE_BYTES else None
    except UnicodeEncodeError:
        return _not_unicode(name, row, value)


def _not_unicode(name: str, row: int, value: str) -> MtvocabError:
    return MtvocabError(
        f"{name}, row {row}: {quote(value)} holds a lone surrogate, the trace of a byte that was "
        "not UTF-8 or of half an emoji. Save the data as UTF-8, or remove that character."
    )


def as_lines(column: pa.Array | pa.ChunkedArray, name: str, done: int | None) -> pa.Array:
    """Return an Arrow column as plain strings, refusing nulls, other types and overlong lines.

    `done` rows came before it. With None, a message gives no row number.
    """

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
        raise too_long(_row_place(name, row(bad)))
    return lines


def not_text(name: str, row: int | None, value: object) -> MtvocabError:
    """Return the error for a value that should have been a string."""
    return MtvocabError(
        f"{_row_place(name, row)}: expected a sentence as a string, but found {quote(value)}. "
        "Give one string a row, and filter out or fill the missing ones."
    )


def _row_place(name: str, row: int | None) -> str:
    return name if row is None else f"{name}, row {row}"


def all_lines(corpora: Iterable[Corpus]) -> Iterator[pa.Array]:
    """Yield the lines of every language, for work that does not tell the languages apart."""
    return (lines for corpus in corpora for block in corpus.blocks for lines in block)


def text_bytes(lines: pa.Array) -> int:
    """Return the size that these lines have in a file, with their line ends."""
    return int(pc.sum(pc.binary_length(lines), min_count=0).as_py()) + len(lines)
