"""Parses rows as spreadsheets quote them, and finds their delimiter and whether they are so."""

import contextlib
import csv
import itertools
import re
import statistics
import threading
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.layout import Row, find_header
from mtvocab.corpus.lines import MAX_LINE_BYTES
from mtvocab.errors import MtvocabError, option, quote

QUOTING = 'Put "..." around a field that holds the delimiter or a quote, and double its quotes.'

_DELIMITERS = "\t;,|"  # of equally good ones the first wins: sentences are full of commas
_BATCH_ROWS = 8192
_JUDGED_LINES = 5000  # of those that have a quote

_QUOTED_FIELD = re.compile(r'"(?<![^\t\n]")((?:[^"]|"")*+)"(?![^\t\n])')
_ALL_QUOTED = r'^(("([^"]|"")*"|[\d.e+-]*)(\t|$))*$'  # numbers need none

_field_limit_lock = threading.RLock()


def likeliest_delimiter(head: pa.Array, columns: Sequence[str], bad: BadLines) -> str:
    """Return the delimiter that fits the first lines of a file best.

    Best is one that finds the header, then one that gives most rows the same number of fields, and
    then one under which the quotes enclose whole fields, and so do not remain in the text. If a
    space follows it throughout the first row, that is part of it.

    >>> heads = pa.array(["a, b;c, d"]), pa.array(['"a; b","c; d"'])
    >>> [likeliest_delimiter(head, ["1"], BadLines()) for head in heads]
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


def is_quoted(lines: pa.Array, done: int, name: str, *, in_doubt: bool | None) -> bool:
    r"""Tell whether lines of TSV are quoted as a spreadsheet does it, or their quotes are text.

    A spreadsheet leaves no stray quote, and only it doubles quotes, puts a tab or a line break
    between them, or quotes every field. If both readings fit, the answer is `in_doubt`, or an
    error. `done` lines without any quote came before.

    >>> files = ['"Er rief ""Halt""."\tStop.'], ['"Halt."\t"Stop," he said.']
    >>> [is_quoted(pa.array(lines), 0, "a.tsv", in_doubt=None) for lines in files]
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


def csv_batches(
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
        f"{place}: not valid CSV ({error}), at {quote(row_lines[0])}. {QUOTING}{raw}"
    )
