"""Reads the chosen columns of a TSV file, in which a quote is text, or of a CSV file."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.files import name_of
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.columns import numbered_fields
from mtvocab.corpus.corpora import Block, Reading, join_small_blocks
from mtvocab.corpus.csv_rows import QUOTING, csv_batches, likeliest_delimiter
from mtvocab.corpus.kinds import lines_to_judge, refuse_markup
from mtvocab.corpus.layout import Layout, Row, find_layout
from mtvocab.corpus.lines import read_blocks
from mtvocab.errors import MtvocabError, quote, warn
from mtvocab.specials import ASCII_WHITESPACE

_HEAD_ROWS = 100  # that decide the delimiter and the layout
_DECLARED_DELIMITER = re.compile('"?sep=(.)"?[,;\t]*')  # Excel's first line


class _RowBatch(NamedTuple):
    """Holds consecutive rows of a file, split into fields."""

    lines: np.ndarray  # the line on which each row starts
    fields: pa.ListArray


def delimited_blocks(
    path: Path, columns: Sequence[str], reading: Reading, bad: BadLines, *, is_csv: bool
) -> Iterator[Block]:
    """Yield the chosen columns of a TSV or CSV file."""
    name = name_of(path)
    bad.remains = {} if is_csv else None
    large_blocks = join_small_blocks((lines,) for lines in read_blocks(path, bad=bad))
    rest = (lines for (lines,) in large_blocks)
    if (first := next(rest, None)) is None:
        return
    delimiter = "\t"
    if is_csv and (declared := _DECLARED_DELIMITER.fullmatch(first[0].as_py() or "")):
        delimiter, first = declared[1], pa.concat_arrays([pa.array([""]), first[1:]])
    elif is_csv:
        delimiter = likeliest_delimiter(first[:_HEAD_ROWS], columns, bad)
    blocks = itertools.chain([first], rest)

    # In a file of pairs between tabs, quotes are text even if its name ends in .csv.
    quoted = delimiter != "\t" or reading.format == "csv" or (is_csv and not reading.pairs)
    if quoted:
        batches = _quoted_rows(blocks, delimiter, name, bad)
    else:
        bad.remains = None
        if list(columns) != ["1"]:  # any text has a first column
            refuse_markup(lines_to_judge(first), name)
        _warn_if_quoted(first, name)
        batches = _tab_rows(blocks)

    chooser = None
    for rows in batches:
        if chooser is None and (head := _first_rows(rows)):
            layout = find_layout(head, columns, name, header=reading.header, pairs=reading.pairs)
            chooser = _FieldChooser(layout, name, bad, quoted)
        if chooser:
            yield chooser.choose(rows)


def _warn_if_quoted(lines: pa.Array, name: str) -> None:
    """Warn if lines that are read as TSV have the quotes that a spreadsheet adds."""
    escaped = pc.match_substring_regex(lines, r'(^|\t)"[^"\t]*""([^"\t]|"")*"(\t|$)')
    wrapped = pc.match_substring_regex(lines, r'^(".*"\t".*")?$')
    row = 0 if pc.all(wrapped).as_py() else pc.index(escaped, True).as_py()
    if row >= 0 and lines[row].as_py():
        warn(
            f"{name}:{row + 1}: {quote(lines[row].as_py())} looks quoted by a spreadsheet, but "
            "between tabs every quote counts as text. Pass --format csv, or save the file as CSV."
        )


def _tab_rows(blocks: Iterable[pa.Array]) -> Iterator[_RowBatch]:
    """Split lines at tabs, leaving out those that were skipped."""
    done = 0
    for lines in blocks:
        numbers = done + 1 + np.flatnonzero(lines.is_valid().to_numpy(zero_copy_only=False))
        yield _RowBatch(numbers, pc.split_pattern(lines.drop_null(), "\t"))
        done += len(lines)


def _quoted_rows(
    blocks: Iterable[pa.Array], delimiter: str, name: str, bad: BadLines
) -> Iterator[_RowBatch]:
    """Parse lines as CSV, leaving out the rows that were skipped."""
    for batch in csv_batches(blocks, delimiter, name, bad):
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

    def __init__(self, layout: Layout, name: str, bad: BadLines, quoted: bool) -> None:
        self._layout, self._name, self._bad, self._quoted = layout, name, bad, quoted
        self._warned: set[str] = set()

    def choose(self, rows: _RowBatch) -> Block:
        """Return the chosen columns of the rows that are text."""
        layout = self._layout
        widths, filled = rows.fields.value_lengths().to_numpy(), _filled_widths(rows.fields)
        has_columns = widths > max(layout.indices)
        is_body = rows.lines > (layout.header.line if layout.header else 0)
        is_text = is_body & (filled > 0)

        fits = widths == layout.width
        fits |= (widths >= layout.min_width) & (filled <= layout.min_width)
        if layout.by_number and not self._quoted:
            # Published files leave out a last column here and there, such as a note.
            problem = "has other columns than most. A tab in a sentence would shift its text."
            self._warn_once(rows, is_text & has_columns & ~fits, problem)
            fits = has_columns
        if len(misfits := np.flatnonzero(is_text & ~fits)):
            line, fields = int(rows.lines[misfits[0]]), rows.fields[misfits[0]].as_py()
            self._bad.found(line, self._misfit(line, fields), len(misfits))

        # A row of empty fields is an empty pair. In a bare file of pairs, so is a blank line.
        is_bare = not layout.header and not self._quoted
        keep = (is_text & fits) | (is_body & (filled == 0) & (has_columns | is_bare))
        starts, values = np.cumsum(widths) - widths, rows.fields.flatten()
        block = tuple(
            values.take(pa.array(starts + index, mask=~has_columns).filter(keep)).fill_null("")
            for index in layout.indices
        )
        self._warn_of_repeated_header(rows, keep, block)
        return block

    def _warn_of_repeated_header(self, rows: _RowBatch, keep: np.ndarray, block: Block) -> None:
        """Warn if the header is among the rows to `keep`, whose chosen columns are `block`."""
        header, indices = self._layout.header, self._layout.indices
        if header and len(indices) > 1 and max(indices) < header.filled:
            is_header = keep.copy()
            for index, lines in zip(indices, block, strict=True):
                is_same = pc.equal(lines, header.fields[index])
                is_header[keep] &= is_same.to_numpy(zero_copy_only=False)
            problem = "is the header again, and is read as text. Give files one by one, not joined."
            self._warn_once(rows, is_header, problem)

    def _warn_once(self, rows: _RowBatch, where: np.ndarray, message: str) -> None:
        """Warn of the first row for which `where` is true, unless `message` was given before."""
        if where.any() and message not in self._warned:
            self._warned.add(message)
            row = int(where.argmax())
            warn(f"{self._name}:{rows.lines[row]}: {quote(rows.fields[row].as_py())} {message}")

    def _misfit(self, line: int, fields: list[str]) -> MtvocabError:
        """Return the error for a row that has the wrong number of fields."""
        layout, place = self._layout, f"{self._name}:{line}"
        if not layout.by_number and len(fields) > layout.width == 2 and not layout.header:
            remedy = (
                f"If these are columns ({numbered_fields(fields)}), choose two: --src-column 1 "
                "--tgt-column 2, or in Python columns=[1, 2]."
            )
        elif not self._quoted:
            remedy = "Put a tab between columns, and none in them."
        else:
            remedy = QUOTING if len(fields) > layout.width else "Complete the row, or remove it."
        if not self._quoted and not layout.header:
            text = quote("\t".join(fields))
            return MtvocabError(
                f"{place}: {text} has {len(fields) - 1} tabs, not {layout.width - 1}. {remedy}"
            )
        usual = "the header has" if layout.header else "a row should have"
        found = "1 field" if len(fields) == 1 else f"{len(fields)} fields"
        return MtvocabError(
            f"{place}: {quote(fields)} has {found}, but {usual} {layout.width}. {remedy}"
        )
