"""Parses CSV as spreadsheets write it, and finds which delimiter it has."""

import contextlib
import csv
import itertools
import re
import statistics
import threading
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.layout import Row, find_header
from mtvocab.corpus.lines import MAX_LINE_BYTES
from mtvocab.errors import MtvocabError

QUOTING = 'Put "..." around a field that holds the delimiter or a quote, and double its quotes.'

_DELIMITERS = "\t;,|"  # of equally good ones the first wins: sentences are full of commas
_BATCH_ROWS = 8192

_field_limit_lock = threading.RLock()


def likeliest_delimiter(head: pa.Array, columns: Sequence[str], bad: BadLines) -> str:
    """Return the delimiter that fits the first lines of a file best.

    Best is one that finds the header, then one that gives most rows the same number of fields, and
    then one under which the quotes enclose whole fields, and so do not remain in the text.

    >>> heads = pa.array(["a, b;c, d"]), pa.array(['"a; b","c; d"'])
    >>> [likeliest_delimiter(head, ["1"], BadLines()) for head in heads]
    [';', ',']
    """
    remains = bad.remains or {}
    lines = [remains.get(number, line) for number, line in enumerate(head.to_pylist(), 1)]

    def fit(delimiter: str) -> tuple[bool, int, int]:
        rows = []
        with contextlib.suppress(csv.Error), _long_fields_allowed():
            for fields in csv.reader((f"{line}\n" for line in lines), delimiter=delimiter):
                if any(stripped := [field.strip() for field in fields]):
                    rows.append(Row(0, stripped))
        widths = [len(row.fields) for row in rows] or [1]
        usual = statistics.mode(widths)
        even_rows = widths.count(usual) if usual > 1 else 0
        quotes_left = sum(field.count('"') for row in rows for field in row.fields)
        return find_header(rows, columns) is not None, even_rows, -quotes_left

    best = max(_DELIMITERS, key=fit)
    _, even_rows, _ = fit(best)
    return best if even_rows else ","


def csv_batches(
    blocks: Iterable[pa.Array], delimiter: str, name: str, bad: BadLines
) -> Iterator[list[tuple[int, list[str]]]]:
    """Yield batches of rows, each row as the line on which it starts and its fields."""
    rows = _numbered_rows(blocks, delimiter, name, bad)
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
    blocks: Iterable[pa.Array], delimiter: str, name: str, bad: BadLines
) -> Iterator[tuple[int, list[str]]]:
    """Yield the good rows. A row can span lines, and goes as a whole if one of them is skipped."""
    row_lines: list[str | None] = []  # of the row that is being parsed; None if skipped
    remains = bad.remains
    assert remains is not None

    def lines() -> Iterator[str]:
        every_line = itertools.chain.from_iterable(block.to_pylist() for block in blocks)
        for number, line in enumerate(every_line, 1):
            row_lines.append(line)
            # A skipped line is still parsed, because its quotes say where its row ends.
            yield f"{remains.pop(number) if line is None else line}\n"

    reader = csv.reader(lines(), delimiter=delimiter, strict=True)
    while True:
        start = reader.line_num + 1
        row_lines.clear()
        try:
            fields = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            fields = []
            if None not in row_lines:
                bad.found(start, _not_csv(f"{name}:{start}", row_lines, error), len(row_lines))
        if None in row_lines:
            bad.also_skipped(len(row_lines) - row_lines.count(None))
        elif fields:
            yield start, fields


def _not_csv(place: str, row_lines: Iterable[str | None], error: csv.Error) -> MtvocabError:
    """Return the error for a row that the `csv` module refuses."""
    outside_quotes = re.sub('"[^"]*("|$)', "", "".join(filter(None, row_lines)))
    if "\r" in outside_quotes:
        return MtvocabError(
            f"{place}: has a CR outside quotes, but only LF ends a row. Convert the line ends to "
            'LF, or put "..." around a field that holds a CR.'
        )
    return MtvocabError(f"{place}: not valid CSV ({error}). {QUOTING}")
