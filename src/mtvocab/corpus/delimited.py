"""Reads the chosen columns of a TSV file, raw or as spreadsheets quote it, or of a CSV file."""

import contextlib
import csv
import itertools
import re
import statistics
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.files import name_of
from mtvocab.corpus.columns import PAIR, Layout, Row, find_header, find_layout, numbered_fields
from mtvocab.corpus.corpora import Block, Reading, join_small_blocks
from mtvocab.corpus.kinds import lines_to_judge, refuse_markup
from mtvocab.corpus.lines import MAX_LINE_BYTES, BadLines, read_blocks
from mtvocab.errors import MtvocabError, option, quote
from mtvocab.specials import ASCII_WHITESPACE

_HEAD_ROWS = 100  # that decide the delimiter and the layout
_DECLARED_DELIMITER = re.compile('"?sep=(.)"?[,;\t]*')  # Excel's first line

_QUOTING = 'Put "..." around a field that holds the delimiter or a quote, and double its quotes.'

_DELIMITERS = "\t;,|"  # of equally good ones the first wins: sentences are full of commas
_BATCH_ROWS = 8192
_JUDGED_LINES = 5000  # of those that have a quote

_QUOTED_FIELD = re.compile(r'"(?<![^\t\n]")((?:[^"]|"")*+)"(?![^\t\n])')
_ALL_QUOTED = r'^(("([^"]|"")*"|[\d.e+-]*)(\t|$))*$'  # numbers need none

_field_limit_lock = threading.RLock()


class _RowBatch(NamedTuple):
    """Holds consecutive rows of a file, split into fields."""

    lines: np.ndarray  # the line on which each row starts
    fields: pa.ListArray


def delimited_blocks(
    path: Path, columns: Sequence[str], reading: Reading, bad: BadLines, *, is_csv: bool
) -> Iterator[Block]:
    """Yield the chosen columns of a TSV or CSV file."""
    name = name_of(path)
    columns = list(PAIR) if reading.whole_rows else columns
    bad.remains = {}
    large_blocks = join_small_blocks((lines,) for lines in read_blocks(path, bad=bad))
    rest = (lines for (lines,) in large_blocks)
    if (first := next(rest, None)) is None:
        return
    delimiter = "\t"
    if is_csv and (declared := _DECLARED_DELIMITER.fullmatch(first[0].as_py() or "")):
        delimiter, first = declared[1], pa.concat_arrays([pa.array([""]), first[1:]])
    elif is_csv:
        delimiter = _likeliest_delimiter(first[:_HEAD_ROWS], columns, bad)
    blocks = itertools.chain([first], rest)

    if delimiter != "\t" or reading.format == "csv":
        batches = _quoted_rows(blocks, 0, delimiter, name, bad)
    else:
        if list(columns) != ["1"]:  # any text has a first column
            refuse_markup(lines_to_judge(first), name)
        batches = _tab_rows(blocks, name, bad, is_raw=reading.format == "tsv", is_csv=is_csv)

    chooser = None
    for rows in batches:
        if chooser is None and (head := _first_rows(rows)):
            layout = find_layout(head, columns, name, header=reading.header, pairs=reading.pairs)
            chooser = _FieldChooser(layout, name, bad, has_tabs=delimiter == "\t")
        if chooser:
            yield chooser.choose(rows, whole=reading.whole_rows)


def _tab_rows(
    blocks: Iterator[pa.Array], name: str, bad: BadLines, *, is_raw: bool, is_csv: bool
) -> Iterator[_RowBatch]:
    """Split lines at tabs, leaving out those that were skipped.

    Up to the first quote, raw and quoted TSV are the same. There, two blocks decide which this is.
    """
    done = 0
    while (lines := next(blocks, None)) is not None:
        if not is_raw and b'"' in bytes(lines.buffers()[2] or b""):
            lines = pa.concat_arrays([lines, *itertools.islice(blocks, 1)])
            if _is_quoted(lines, done, name, in_doubt=is_csv or None):
                yield from _quoted_rows(itertools.chain([lines], blocks), done, "\t", name, bad)
                return
            is_raw = True
        bad.remains = {}  # only the parser of quotes needs them
        numbers = done + 1 + np.flatnonzero(lines.is_valid().to_numpy(zero_copy_only=False))
        yield _RowBatch(numbers, pc.split_pattern(lines.drop_null(), "\t"))
        done += len(lines)


def _quoted_rows(
    blocks: Iterable[pa.Array], done: int, delimiter: str, name: str, bad: BadLines
) -> Iterator[_RowBatch]:
    """Parse lines as CSV, leaving out the rows that were skipped. `done` lines came before."""
    for batch in _csv_batches(blocks, done, delimiter, name, bad):
        numbers, fields = zip(*batch, strict=True)
        yield _RowBatch(np.array(numbers), pa.array(fields, pa.list_(pa.string())))


def _first_rows(rows: _RowBatch) -> list[Row]:
    """Return the first rows that are not blank, with their fields stripped."""
    first = np.flatnonzero(_filled_widths(rows.fields))[:_HEAD_ROWS]
    head = rows.fields.take(first).to_pylist()
    stripped = ([field.strip(ASCII_WHITESPACE) for field in row] for row in head)
    return list(map(Row, rows.lines[first].tolist(), stripped))


def _filled_widths(fields: pa.ListArray) -> np.ndarray:
    """Count each row's fields, without the empty ones at its end.

    >>> _filled_widths(pa.array([["a", "", "c"], ["a", " "], ["", ""]])).tolist()
    [3, 1, 0]
    """
    if not len(fields):
        return np.zeros(0, int)
    counts = fields.value_lengths().to_numpy()
    starts = np.cumsum(counts) - counts
    numbers = np.arange(counts.sum()) - np.repeat(starts, counts) + 1
    sizes = pc.binary_length(pc.ascii_trim_whitespace(fields.flatten())).to_numpy()
    return np.maximum.reduceat(np.where(sizes > 0, numbers, 0), starts)


class _FieldChooser:
    """Takes the chosen fields out of each row that fits the layout, and reports the other rows."""

    def __init__(self, layout: Layout, name: str, bad: BadLines, *, has_tabs: bool) -> None:
        self._layout, self._name, self._bad = layout, name, bad
        self._is_bare = has_tabs and not layout.header
        self._has_tabs = has_tabs

    def choose(self, rows: _RowBatch, *, whole: bool) -> Block:
        """Return the chosen columns of the rows that are text, or those rows `whole`."""
        layout = self._layout
        widths, filled = rows.fields.value_lengths().to_numpy(), _filled_widths(rows.fields)
        has_columns = widths > max(layout.indices)
        is_body = rows.lines > (layout.header.line if layout.header else 0)
        is_body[self._repeated_headers(rows)] = False
        if whole:
            return (pc.binary_join(rows.fields.filter(is_body), "\t"),)
        is_text = is_body & (filled > 0)

        fits = widths == layout.width
        fits |= (widths >= layout.min_width) & (filled <= layout.min_width)
        if layout.by_number and self._has_tabs:
            # Published files leave out a last column here and there, such as a note.
            fits |= has_columns & (widths < layout.width)
        if len(misfits := np.flatnonzero(is_text & ~fits)):
            line, fields = int(rows.lines[misfits[0]]), rows.fields[misfits[0]].as_py()
            self._bad.found(line, self._misfit(line, fields), len(misfits))

        # A row of empty fields is an empty pair. In a bare file of pairs, so is a blank line.
        keep = (is_text & fits) | (is_body & (filled == 0) & (has_columns | self._is_bare))
        starts, values = np.cumsum(widths) - widths, rows.fields.flatten()
        return tuple(
            values.take(pa.array(starts + index, mask=~has_columns).filter(keep)).fill_null("")
            for index in layout.indices
        )

    def _repeated_headers(self, rows: _RowBatch) -> list[int]:
        """Return the indices of the rows that are the header, as in files joined with `cat`."""
        header = self._layout.header
        if not header or len(names := [field.lower() for field in header.fields if field]) < 2:
            return []
        values = rows.fields.flatten()
        short = np.flatnonzero(pc.binary_length(values).to_numpy() <= len(names[0].encode()) + 2)
        is_name = pc.equal(pc.utf8_lower(pc.ascii_trim_whitespace(values.take(short))), names[0])
        found = []
        for row in pc.list_parent_indices(rows.fields).take(short).filter(is_name).to_pylist():
            fields = rows.fields[row].as_py()
            again = [field.strip().lower() for field in fields if field.strip()]
            if again == names:
                found.append(row)
            elif sorted(again) == sorted(names):
                raise MtvocabError(
                    f"{self._name}:{rows.lines[row]}: {quote(fields)} is the header again, with "
                    "its columns in another order. Give files one by one, not joined."
                )
        return found

    def _misfit(self, line: int, fields: list[str]) -> MtvocabError:
        """Return the error for a row that has the wrong number of fields."""
        layout, place = self._layout, f"{self._name}:{line}"
        if not layout.by_number and len(fields) > layout.width == 2 and not layout.header:
            remedy = (
                f"If these are columns ({numbered_fields(fields)}), choose two, as in "
                f"{option('columns', [1, 2])}."
            )
        elif self._has_tabs:
            remedy = "Put a tab between columns, and none in them."
        else:
            remedy = _QUOTING if len(fields) > layout.width else "Complete the row, or remove it."
        if self._is_bare:
            text = quote("\t".join(fields))
            return MtvocabError(
                f"{place}: {text} has {len(fields) - 1} tabs, not {layout.width - 1}. {remedy}"
            )
        usual = "the header has" if layout.header else "a row should have"
        found = "1 field" if len(fields) == 1 else f"{len(fields)} fields"
        return MtvocabError(
            f"{place}: {quote(fields)} has {found}, but {usual} {layout.width}. {remedy}"
        )


def _likeliest_delimiter(head: pa.Array, columns: Sequence[str], bad: BadLines) -> str:
    """Return the delimiter that fits the first lines of a file best.

    Best is one that finds the header, then one that gives most rows the same number of fields, and
    then one under which the quotes enclose whole fields, and so do not remain in the text. If a
    space follows it throughout the first row, that is part of it.

    >>> heads = pa.array(["a, b;c, d"]), pa.array(['"a; b","c; d"'])
    >>> [_likeliest_delimiter(head, ["1"], BadLines()) for head in heads]
    [';', ',']
    """
    remains = bad.remains or {}
    lines = [remains.get(number, line) for number, line in enumerate(head.to_pylist(), 1)]

    def fit(delimiter: str) -> tuple[bool, int, int]:
        rows = []
        with contextlib.suppress(csv.Error), _long_fields_allowed():
            ended = (f"{line}\n" for line in lines)
            for fields in csv.reader(ended, delimiter=delimiter, skipinitialspace=True):
                if any(stripped := [field.strip() for field in fields]):
                    rows.append(Row(0, stripped))
        widths = [len(row.fields) for row in rows] or [1]
        usual = statistics.mode(widths)
        even_rows = widths.count(usual) if usual > 1 else 0
        quotes_left = sum(field.count('"') for row in rows for field in row.fields)
        return find_header(rows, columns) is not None, even_rows, -quotes_left

    best = max(_DELIMITERS, key=fit)
    _, even_rows, _ = fit(best)
    first = next((line for line in lines if best in line), "")
    is_spaced = best != "\t" and first.count(best) == first.count(f"{best} ") > 0
    return best + " " * is_spaced if even_rows else ","


def _is_quoted(lines: pa.Array, done: int, name: str, *, in_doubt: bool | None) -> bool:
    r"""Tell whether lines of TSV are quoted as a spreadsheet does it, or their quotes are text.

    A spreadsheet leaves no stray quote, and only it doubles quotes, puts a tab or a line break
    between them, or quotes every field. If both readings fit, the answer is `in_doubt`, or an
    error. `done` lines without any quote came before.

    >>> files = ['"Er rief ""Halt""."\tStop.'], ['"Halt."\t"Stop," he said.']
    >>> [_is_quoted(pa.array(lines), 0, "a.tsv", in_doubt=None) for lines in files]
    [True, False]
    """
    filled = lines.filter(pc.not_equal(lines, ""))
    tabs = max(statistics.multimode(pc.count_substring(filled[:_JUDGED_LINES], "\t").to_pylist()))
    raw = filled.filter(pc.match_substring(filled, '"'))[:_JUDGED_LINES].to_pylist()
    fields = _QUOTED_FIELD.findall(text := "\n".join(raw))
    unquoted = _QUOTED_FIELD.sub("", text).split("\n")
    raw_misfits, misfits = (
        sum(row.count("\t") != tabs for row in rows) for rows in (raw, unquoted)
    )
    strays = sum('"' in row for row in unquoted)
    signs = sum('""' in field for field in fields) + raw_misfits - misfits
    if not fields or misfits > raw_misfits or (strays and strays >= signs):
        return False
    below_header = filled[1:] if len(filled) > 2 else filled
    all_quoted = not done and pc.all(pc.match_substring_regex(below_header, _ALL_QUOTED)).as_py()
    if not strays and (signs or all_quoted):
        return True
    if in_doubt is None:
        example = next((row for row in raw if _QUOTED_FIELD.search(row)), raw[0])
        raise MtvocabError(
            f"{name}:{done + pc.index(lines, example).as_py() + 1}: the quotes in {quote(example)} "
            f"can be text, or a spreadsheet's. Pass {option('format', 'tsv')} to keep them, or "
            f"{option('format', 'csv')} to take them off."
        )
    return in_doubt


def _csv_batches(
    blocks: Iterable[pa.Array], done: int, delimiter: str, name: str, bad: BadLines
) -> Iterator[list[tuple[int, list[str]]]]:
    """Yield batches of rows, each as its first line and its fields. `done` lines came before.

    A `delimiter` can end in a space, which is then no part of the next field.
    """
    rows = _numbered_rows(blocks, done, delimiter, name, bad)
    while True:
        with _long_fields_allowed():
            batch = list(itertools.islice(rows, _BATCH_ROWS))
        if not batch:
            return
        yield batch


@contextlib.contextmanager
def _long_fields_allowed() -> Iterator[None]:
    """Set the `csv` module's limit on a field for the block only. It is shared by the process."""
    with _field_limit_lock:
        before = csv.field_size_limit(MAX_LINE_BYTES)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _numbered_rows(
    blocks: Iterable[pa.Array], done: int, delimiter: str, name: str, bad: BadLines
) -> Iterator[tuple[int, list[str]]]:
    """Yield the good rows. A row can span lines, and goes as a whole if one of them is skipped."""
    row_lines: list[str | None] = []  # of the row that is being parsed; None if skipped
    remains = bad.remains
    assert remains is not None

    def lines() -> Iterator[str]:
        every_line = itertools.chain.from_iterable(block.to_pylist() for block in blocks)
        for number, line in enumerate(every_line, done + 1):
            row_lines.append(line)
            # A skipped line is still parsed, because its quotes say where its row ends.
            yield f"{remains.pop(number) if line is None else line}\n"

    spaced = len(delimiter) > 1
    reader = csv.reader(lines(), delimiter=delimiter[0], skipinitialspace=spaced, strict=True)
    while True:
        start = done + reader.line_num + 1
        row_lines.clear()
        try:
            fields = next(reader) or [""]
        except StopIteration:
            return
        except csv.Error as error:
            fields = []
            if None not in row_lines:
                bad.found(
                    start, _not_csv(f"{name}:{start}", row_lines, delimiter, error), len(row_lines)
                )
        if None in row_lines:
            bad.also_skipped(len(row_lines) - row_lines.count(None))
        elif fields:
            yield start, fields


def _not_csv(
    place: str, row_lines: Sequence[str | None], delimiter: str, error: csv.Error
) -> MtvocabError:
    """Return the error for a row that the `csv` module refuses."""
    outside_quotes = re.sub('"[^"]*("|$)', "", "".join(filter(None, row_lines)))
    if "\r" in outside_quotes:
        return MtvocabError(
            f"{place}: has a CR outside quotes, but only LF ends a row. Convert the line ends to "
            'LF, or put "..." around a field that holds a CR.'
        )
    raw = f" If quotes are text, pass {option('format', 'tsv')}." if delimiter == "\t" else ""
    return MtvocabError(
        f"{place}: not valid CSV ({error}), at {quote(row_lines[0])}. {_QUOTING}{raw}"
    )
