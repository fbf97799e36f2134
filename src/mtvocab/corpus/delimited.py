"""Rows of fields: between tabs, where a quote is text, or CSV as spreadsheets write it."""

import contextlib
import csv
import itertools
import re
import statistics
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
from mtvocab.corpus.layout import Layout, Row, find_header, find_layout
from mtvocab.corpus.lines import MAX_LINE_BYTES, read_blocks
from mtvocab.errors import MtvocabError, quote, warn

_DELIMITERS = "\t;,|"  # of equally good ones the first wins: sentences are full of commas
_HEAD_ROWS = 100
_CSV_ROWS = 8192  # in a block
_QUOTING = 'Put "..." around a field that holds the delimiter or a quote, and double its quotes.'


class _Rows(NamedTuple):
    lines: np.ndarray  # where each row starts
    fields: pa.ListArray


def delimited_blocks(
    path: Path, columns: Sequence[str], reading: Reading, bad: BadLines, *, is_csv: bool
) -> Iterator[Block]:
    name = name_of(path)
    blocks = (
        lines for (lines,) in join_small_blocks((lines,) for lines in read_blocks(path, bad=bad))
    )
    if (first := next(blocks, None)) is None:
        return
    delimiter = "\t"
    if is_csv and (declared := re.fullmatch('"?sep=(.)"?[,;\t]*', first[0].as_py() or "")):
        delimiter, first = declared[1], pa.concat_arrays([pa.array([""]), first[1:]])
    elif is_csv:
        delimiter = _likeliest_delimiter(first[:_HEAD_ROWS].fill_null("").to_pylist(), columns)

    # A file of pairs between tabs has plain quotes, whatever its name is.
    quoted = delimiter != "\t" or reading.format == "csv" or (is_csv and not reading.pairs)
    if quoted:
        batches = _csv_rows(itertools.chain([first], blocks), delimiter, name, bad)
    else:
        _warn_if_quoted(first, name)
        batches = _tab_rows(itertools.chain([first], blocks))

    chooser = None
    for rows in batches:
        if chooser is None and (head := _head(rows)):
            layout = find_layout(head, columns, name, header=reading.header, pairs=reading.pairs)
            chooser = _Chooser(layout, name, bad, quoted)
        if chooser:
            yield chooser.choose(rows)


def _likeliest_delimiter(lines: Sequence[str], columns: Sequence[str]) -> str:
    def merit(delimiter: str) -> tuple[bool, int]:
        rows = []
        with contextlib.suppress(csv.Error):
            for fields in csv.reader((f"{line}\n" for line in lines), delimiter=delimiter):
                if any(stripped := [field.strip() for field in fields]):
                    rows.append(Row(0, stripped))
        widths = [len(row.fields) for row in rows] or [1]
        usual = statistics.mode(widths)
        return find_header(rows, columns) is not None, widths.count(usual) if usual > 1 else 0

    best = max(_DELIMITERS, key=merit)
    return best if merit(best)[1] else ","


def _warn_if_quoted(lines: pa.Array, name: str) -> None:
    escaped = pc.match_substring_regex(lines, r'(^|\t)"[^"\t]*""([^"\t]|"")*"(\t|$)')
    wrapped = pc.match_substring_regex(lines, r'^(".*"\t".*")?$')
    row = 0 if pc.all(wrapped).as_py() else pc.index(escaped, True).as_py()
    if row >= 0 and lines[row].as_py():
        warn(
            f"{name}:{row + 1}: {quote(lines[row].as_py())} looks quoted by a spreadsheet, but "
            "between tabs every quote counts as text. Pass --format csv, or save the file as CSV."
        )


def _tab_rows(blocks: Iterable[pa.Array]) -> Iterator[_Rows]:
    done = 0
    for lines in blocks:
        numbers = done + 1 + np.flatnonzero(lines.is_valid().to_numpy(zero_copy_only=False))
        yield _Rows(numbers, pc.split_pattern(lines.drop_null(), "\t"))
        done += len(lines)


def _csv_rows(
    blocks: Iterable[pa.Array], delimiter: str, name: str, bad: BadLines
) -> Iterator[_Rows]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    lines = (f"{line}\n" for block in blocks for line in block.fill_null("").to_pylist())
    reader = csv.reader(lines, delimiter=delimiter, strict=True)

    def numbered() -> Iterator[tuple[int, list[str]]]:
        while True:
            line = reader.line_num + 1
            try:
                if fields := next(reader):
                    yield line, fields
            except StopIteration:
                return
            except csv.Error as error:
                reason = (
                    "a CR outside quotes; only LF ends a row" if "new-line" in str(error) else error
                )
                problem = MtvocabError(f"{name}:{line}: not valid CSV ({reason}). {_QUOTING}")
                bad.found(line, problem, reader.line_num + 1 - line)

    rows = numbered()
    while batch := list(itertools.islice(rows, _CSV_ROWS)):
        numbers, fields = zip(*batch, strict=True)
        yield _Rows(np.array(numbers), pa.array(fields, pa.list_(pa.string())))


def _head(rows: _Rows) -> list[Row]:
    """The first rows that are not blank."""
    first = np.flatnonzero(_filled(rows.fields))[:_HEAD_ROWS]
    stripped = (
        [f.strip(" \t\n\r\v\f") for f in row] for row in rows.fields.take(first).to_pylist()
    )
    return list(map(Row, rows.lines[first].tolist(), stripped))


def _filled(fields: pa.ListArray) -> np.ndarray:
    """How many fields each row has, not counting empty ones at the end."""
    if not len(fields):
        return np.zeros(0, int)
    counts = fields.value_lengths().to_numpy()
    starts = np.cumsum(counts) - counts
    numbers = np.arange(counts.sum()) - np.repeat(starts, counts) + 1
    sizes = pc.binary_length(pc.ascii_trim_whitespace(fields.flatten())).to_numpy()
    return np.maximum.reduceat(np.where(sizes > 0, numbers, 0), starts)


class _Chooser:
    """Takes the chosen fields out of each row that has the layout."""

    def __init__(self, layout: Layout, name: str, bad: BadLines, quoted: bool) -> None:
        self._layout, self._name, self._bad, self._quoted = layout, name, bad, quoted
        self._warned: set[str] = set()

    def choose(self, rows: _Rows) -> Block:
        layout = self._layout
        counts, filled = rows.fields.value_lengths().to_numpy(), _filled(rows.fields)
        is_text = (filled > 0) & (rows.lines > (layout.header.line if layout.header else 0))
        fits = (counts == layout.width) | ((counts >= layout.least) & (filled <= layout.least))
        if layout.by_number and not self._quoted:
            # Published files leave out a last column here and there, such as a note.
            usable = counts > max(layout.indices)
            remedy = "If a sentence holds a tab, the wrong text is read."
            self._warn_once(
                rows, is_text & usable & ~fits, f"has other columns than most. {remedy}"
            )
            fits = usable
        if len(misfits := np.flatnonzero(is_text & ~fits)):
            line, fields = int(rows.lines[misfits[0]]), rows.fields[misfits[0]].as_py()
            self._bad.found(line, self._misfit(line, fields), len(misfits))

        keep = is_text & fits
        if not layout.header and not self._quoted:
            keep |= filled == 0  # a blank line is an empty pair, as it is in two files
        starts, values = np.cumsum(counts) - counts, rows.fields.flatten()
        block = tuple(
            values.take(pa.array(starts + index, mask=filled == 0).filter(keep)).fill_null("")
            for index in layout.indices
        )
        if layout.header and len(block) > 1:
            again = keep.copy()
            for index, lines in zip(layout.indices, block, strict=True):
                label = layout.header.fields[index] if index < len(layout.header.fields) else None
                again[keep] &= pc.equal(lines, label or "\n").to_numpy(zero_copy_only=False)
            remedy = "Give files one by one, not joined."
            self._warn_once(rows, again, f"is the header again, and is read as text. {remedy}")
        return block

    def _warn_once(self, rows: _Rows, where: np.ndarray, message: str) -> None:
        if where.any() and message not in self._warned:
            self._warned.add(message)
            row = int(where.argmax())
            warn(f"{self._name}:{rows.lines[row]}: {quote(rows.fields[row].as_py())} {message}")

    def _misfit(self, line: int, fields: list[str]) -> MtvocabError:
        layout, place = self._layout, f"{self._name}:{line}"
        if not layout.by_number and len(fields) > layout.width == 2 and not layout.header:
            remedy = (
                f"If these are columns ({numbered_fields(fields)}), choose two: --src-column 1 "
                "--tgt-column 2, or in Python columns=[1, 2]."
            )
        else:
            remedy = _QUOTING if self._quoted else "Put a tab between columns, and none in them."
        if not self._quoted and not layout.header:
            text = quote("\t".join(fields))
            return MtvocabError(
                f"{place}: {text} has {len(fields) - 1} tabs, not {layout.width - 1}. {remedy}"
            )
        usual = "the header has" if layout.header else "a row should have"
        return MtvocabError(
            f"{place}: {quote(fields)} has {len(fields)} fields, but {usual} {layout.width}. "
            + remedy
        )
