"""Finds every problem of an EOLE vocabulary file at once, and the vocabulary that was meant."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mtvocab._support.files import read_bytes
from mtvocab.errors import quote
from mtvocab.toolkits.eole.vocab_file import (
    BYTE_ORDER_MARK,
    EOLE_SPECIALS,
    ONLY_CR,
    eole_order,
    has_only_cr,
    looks_counted,
    parse_row,
    specials_in_use,
    split_rows,
    unknown_first,
)
from mtvocab.vocab import Vocab

# EOLE splits a row at any whitespace, even where that is the token or a part of it.
_SPACE_AND_COUNT = re.compile(r"(?P<token>.+) (?P<count>[0-9]{1,19}) *")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")  # as the error handler `surrogateescape` keeps it


@dataclass(frozen=True)
class Problem:
    """Describes one thing that is wrong with a file, and how it is repaired."""

    line: int
    kind: str  # what a summary calls such problems: "duplicate rows"
    what: str
    repair: str | None  # what --fix does about it; None if it cannot be repaired
    fatal: bool = False  # EOLE rejects the file


@dataclass(frozen=True)
class FileCheck:
    """Holds all that `mtvocab check` says about a file."""

    counted: bool  # whether EOLE expects a count in every row
    rows: int
    special_ids: dict[str, dict[str, int]]  # by the specials that the EOLE config names
    problems: list[Problem]
    repaired: Vocab | None

    @property
    def rejected(self) -> bool:
        return any(problem.fatal for problem in self.problems)


def check_vocab(path: Path) -> FileCheck:
    """Check a file. If its rows end with a lone CR, also check the rows that were meant."""
    data = read_bytes(path)
    found = _check_rows(data)
    if found.rows != 1 or not has_only_cr(_lines_of(data)):
        return found
    meant = _check_rows(data.replace(b"\r", b"\n"))
    problems = [Problem(1, "CR line ends", ONLY_CR, "ended the rows with LF", fatal=found.rejected)]
    problems += [replace(problem, fatal=False) for problem in meant.problems]
    return replace(found, problems=problems, repaired=meant.repaired)


def _lines_of(data: bytes) -> list[str]:
    return split_rows(data.decode(errors="surrogateescape"))


def _check_rows(data: bytes) -> FileCheck:
    """Check the content of a file whose rows end with LF or CRLF."""
    as_eole_sees = _lines_of(data)
    lines = _lines_of(data.removeprefix(codecs.BOM_UTF8))
    if not lines:
        empty = Problem(1, "empty files", "the file is empty", None, fatal=True)
        return FileCheck(False, 0, {}, [empty], None)

    counted = looks_counted(as_eole_sees[0])
    # The first line decides for EOLE, but the other rows tell what was meant.
    rest = [line for line in lines[1:] if line]
    with_count = [line for line in rest if looks_counted(line) or _SPACE_AND_COUNT.fullmatch(line)]
    meant_counted = 2 * len(with_count) >= len(rest) if rest else counted

    problems = list(_encoding_problems(lines))
    readable = not problems
    problems += _first_line_problems(data, lines[0], counted, meant_counted)
    rows, counts, in_rows = _read_rows(lines, counted, meant_counted)
    problems = sorted(problems + in_rows, key=lambda problem: problem.line)
    repaired = _repaired(counts, counted or meant_counted) if readable and counts else None
    ids = _special_ids(rows if counted else as_eole_sees)
    return FileCheck(counted, len(lines), ids, problems, repaired)


def _encoding_problems(lines: list[str]) -> Iterator[Problem]:
    for number, line in enumerate(lines, 1):
        if _UNDECODED_BYTE.search(line):
            what = f"{quote(line.encode(errors='surrogateescape'))} is not UTF-8"
            yield Problem(number, "rows that are not UTF-8", what, None, fatal=True)


def _first_line_problems(
    data: bytes, line: str, counted: bool, meant_counted: bool
) -> Iterator[Problem]:
    """Yield what is wrong with the first line, which sets the format for EOLE.

    `counted` is the format that EOLE sees, and `meant_counted` the one that most rows have.
    """
    if data.startswith(codecs.BOM_UTF8):
        what = "EOLE takes the byte order mark for part of the first token"
        yield Problem(1, "byte order marks", what, "removed the byte order mark")
    first = f"ambiguous first line: {quote(line)} makes the file"
    if meant_counted and not counted:
        what = f"{first} token-only, so the counts in later rows become part of their tokens"
        yield Problem(1, "ambiguous first lines", what, "read the file as counted")
    elif counted and not meant_counted:
        what = f"{first} counted, but most rows have no count"
        yield Problem(
            1, "ambiguous first lines", what, "kept each line as a token, with the count 0"
        )
    elif counted and "\t" not in line:
        what = f"{first} counted, though it could be one token with a space"
        yield Problem(1, "ambiguous first lines", what, "put a tab between tokens and counts")


def _read_rows(
    lines: list[str], counted: bool, meant_counted: bool
) -> tuple[list[str], dict[str, int], list[Problem]]:
    """Return the token of each row, the total count of each token, and the rows' problems."""
    counts: dict[str, int] = {}
    first_seen: dict[str, int] = {}
    rows, problems = [], []
    for number, line in enumerate(lines, 1):
        token, count, fault = _salvage(line) if counted or meant_counted else (line, 0, None)
        if not meant_counted:
            token, count = line, 0
        token = token if counts else token.lstrip(BYTE_ORDER_MARK)
        if fault or not token:
            repair = f"gave {quote(token)} the count {count}" if token else "removed the row"
            kind = "unreadable counts" if token else "rows without a token"
            what = fault or "the row is blank, and EOLE gives the empty token an ID"
            problems.append(Problem(number, kind, what, repair, fatal=counted and bool(fault)))
        if token in counts:
            first = first_seen[token]
            what = f"{quote(token)} is a duplicate of line {first}; EOLE moves it ahead of the rest"
            repair = f"merged it into line {first}"
            problems.append(Problem(number, "duplicate rows", what, repair))
        if token:
            rows.append(token)
            first_seen.setdefault(token, number)
            counts[token] = counts.get(token, 0) + count
    return rows, counts, problems


def _repaired(counts: dict[str, int], counted: bool) -> Vocab:
    """Return the repaired vocabulary, with counts if it had them or would be misread without."""
    tokens = tuple(counts)
    needs_counts = looks_counted(tokens[0]) or any(token.endswith("\r") for token in tokens)
    return Vocab(tokens, tuple(counts.values()) if counted or needs_counts else None)


def _salvage(line: str) -> tuple[str, int, str | None]:
    """Return a row's token and count as far as they can be read, and what is wrong, if anything."""
    try:
        return *parse_row(line), None
    except ValueError as error:
        fault = str(error)
    if "\t" in line:
        return line.rpartition("\t")[0], 0, fault
    if found := _SPACE_AND_COUNT.fullmatch(line):
        return found["token"], int(found["count"]), fault
    return line.strip(" "), 0, fault


def _special_ids(rows: list[str]) -> dict[str, dict[str, int]]:
    """Return the IDs that EOLE gives its default specials, and ours too if the file lists them."""
    choices = {"EOLE's default specials": EOLE_SPECIALS}
    if specials_in_use(rows) != EOLE_SPECIALS:
        choices["the specials that the file lists"] = specials_in_use(rows)
    orders = {name: eole_order(rows, unknown_first(specials)) for name, specials in choices.items()}
    return {
        name: dict(sorted(((t, orders[name].index(t)) for t in specials), key=lambda row: row[1]))
        for name, specials in choices.items()
    }
