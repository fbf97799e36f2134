"""Defines `Corpus`, makes one of a text file or of strings, and reads several side by side."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar, get_args

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.arrays import WordCounts
from mtvocab._support.files import format_of, name_of, refuse_lfs_pointer, require_file, text_size
from mtvocab.corpus.columns import Columns, column_place
from mtvocab.corpus.kinds import lines_to_judge, refuse_other_text, refuse_table
from mtvocab.corpus.lines import BLOCK_BYTES, MAX_LINE_BYTES, BadLines, read_blocks, too_long
from mtvocab.errors import MtvocabError, UsageError, quote, suggest

UNNAMED = "text"  # the language of text that was given without one

# A pattern for a language code in its customary case, such as de, pt-BR, zh_Hant or eng_Latn. It
# leaves out three bare letters: too many words and file endings have that shape.
LANGUAGE_CODE = r"[a-z]{2}(?:[-_][A-Z][A-Za-z]{1,3})?|[a-z]{3}_[A-Z][a-z]{3}"

_ROWS_AT_ONCE = 1024  # that go from Python into Arrow

Format = Literal["text", "tsv", "csv", "jsonl", "json", "tmx", "parquet"]
# The format of a table, by its ending.
FORMATS: dict[str, Format] = {f".{kind}": kind for kind in get_args(Format) if kind != "text"}
FORMATS[".ndjson"] = "jsonl"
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

    format: Format | None = None  # by default a file's name says; "text" vouches for the content
    header: bool | None = None  # whether a table has one; by default, its first rows say
    skip_bad_lines: bool | None = None  # None where no line may be left out
    pairs: bool = False  # without a header, the fields of a row are the columns, in order
    whole_rows: bool = False  # a pair is one line, for text whose languages are not told apart
    held_out: bool = False  # then the columns are the training text's, and a file may have none
    offers_format: bool = True  # if not, nothing is refused that only format="text" would allow

    def __post_init__(self) -> None:
        if self.format not in (None, *get_args(Format)):
            hint = suggest(str(self.format), get_args(Format))
            raise UsageError(f"format cannot be {quote(self.format)}. {hint}")

    @property
    def checks_text(self) -> bool:
        """Tell whether input that is plainly not sentences is refused."""
        return self.offers_format and self.format != "text"

    def table_format(self, path: Path) -> Format | None:
        """Return the format that the user or else the ending names, if it is that of a table."""
        return FORMATS.get(format_of(path)) if self.format in (None, "text") else self.format

    def for_held_out(self) -> "Reading":
        """Return how to read text that is only measured, of which no line may be left out."""
        return replace(self, skip_bad_lines=None, held_out=True)


NO_OPTIONS = Reading(offers_format=False)  # for text that a tokenizer is only tried on


def text_file(path: Path, language: str, reading: Reading = NO_OPTIONS) -> Corpus:
    """Return the corpus of a file that has a sentence on each line."""
    require_file(path)
    if reading.format != "text":
        refuse_lfs_pointer(path)
    name, named_so = name_of(path), FORMATS.get(format_of(path)) not in (None, "tsv")

    def blocks() -> Iterator[Block]:
        bad = BadLines(skip=reading.skip_bad_lines)
        for index, lines in enumerate(read_blocks(path, bad=bad)):
            if index == 0 and reading.checks_text and (sample := lines_to_judge(lines)):
                refuse_table(sample, name, named_so=named_so, pairs_too=language != UNNAMED)
                refuse_other_text(sample, name)
            yield (lines.drop_null(),)
        bad.report(name)

    return Corpus(name, (language,), blocks(), text_size(path))


def strings(texts: Iterable[object], language: str, reading: Reading = NO_OPTIONS) -> Corpus:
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
            sample = lines_to_judge(block[0]) if index == 0 and reading.checks_text else []
            if len(set(sample)) > 1:  # one typed sentence can hold anything
                refuse_other_text(sample, language, numbers_too=False)
            yield block

    return Corpus(language, (language,), blocks())


def table_corpus(
    name: str, columns: Columns, blocks: Iterable[Block], reading: Reading, size: int | None = None
) -> Corpus:
    """Return the corpus of a table's blocks. A column that holds no sentences is refused."""

    def inspected() -> Iterator[Block]:
        for index, block in enumerate(join_small_blocks(blocks)):
            if index == 0 and reading.checks_text:
                for column, lines in zip(columns.values(), block, strict=True):
                    refuse_other_text(lines_to_judge(lines), column_place(name, column))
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
    if all(isinstance(value, str) for value in values):
        with contextlib.suppress(UnicodeEncodeError):
            return as_lines(pa.array(values, pa.string()), name, done)
    faults = (text_fault(name, row, value) for row, value in enumerate(values, done + 1))
    raise next(filter(None, faults))


def text_fault(name: str, row: int, value: object) -> MtvocabError | None:
    """Return the error that says why a Python value is no sentence, or None if it is one."""
    if not isinstance(value, str):
        return not_text(name, row, value)
    try:
        return too_long(f"{name}, row {row}") if len(value.encode()) > MAX_LINE_BYTES else None
    except UnicodeEncodeError:
        return MtvocabError(
            f"{name}, row {row}: {quote(value)} holds a lone surrogate, the trace of a byte that "
            "was not UTF-8 or of half an emoji. Save the data as UTF-8, or remove that character."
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


_Key = TypeVar("_Key")


def side_by_side(inputs: Mapping[_Key, Iterable[Block]]) -> Iterator[dict[_Key, Block]]:
    """Yield the same lines of every input at a time. An input that has ended is left out.

    >>> import pyarrow as pa
    >>> de, en = [(pa.array(["ja", "nein", "gut"]),)], [(pa.array(["yes"]),), (pa.array(["no"]),)]
    >>> for step in side_by_side({"de": de, "en": en}):
    ...     print({name: lines.to_pylist() for name, (lines,) in step.items()})
    {'de': ['ja'], 'en': ['yes']}
    {'de': ['nein'], 'en': ['no']}
    {'de': ['gut']}
    """
    readers = {key: _nonempty_blocks(blocks) for key, blocks in inputs.items()}
    waiting = {key: block for key, blocks in readers.items() if (block := next(blocks, None))}
    while waiting:
        size = min(len(block[0]) for block in waiting.values())
        yield {key: tuple(lines[:size] for lines in block) for key, block in waiting.items()}
        for key, block in list(waiting.items()):
            if len(block[0]) > size:
                waiting[key] = tuple(lines[size:] for lines in block)
            elif following := next(readers[key], None):
                waiting[key] = following
            else:
                del waiting[key]


def _nonempty_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """Return the blocks that have lines, with the first two already read.

    Asking for a second block closes a small file, so hundreds of them can be read side by side.
    """
    nonempty = (block for block in blocks if len(block[0]))
    return itertools.chain(list(itertools.islice(nonempty, 2)), nonempty)
