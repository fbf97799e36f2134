"""Reads and writes EOLE's vocabulary file as EOLE reads it, and orders its rows likewise.

`check_vocab` finds every problem of such a file at once, and the vocabulary that was meant.
"""

import codecs
import numbers
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mtvocab._support.files import read_bytes, whole_text
from mtvocab._support.output import write_file
from mtvocab.errors import MtvocabError, quote
from mtvocab.specials import SPECIAL_TOKENS

EOLE_SPECIALS: tuple[str, ...] = ("<blank>", "<unk>", "<s>", "</s>")  # in the order of our IDs
EOLE_MAX_SIZE = 32_768  # the default of `src_vocab_size` and `tgt_vocab_size`
BYTE_ORDER_MARK = "\ufeff"
_ONLY_CR = "the file has CR but no LF between its rows, so EOLE takes it for one row"

# EOLE splits a row at any whitespace, even where that is the token or a part of it.
_SPACE_AND_COUNT = re.compile(r"(?P<token>.+) (?P<count>[0-9]{1,19}) *")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")  # as the error handler `surrogateescape` keeps it


@dataclass(frozen=True)
class Vocab:
    """Holds a file's `tokens` in their order, and their `counts` if the file has any.

    >>> len(Vocab(["der", "Hund"], counts=[9, 1]))
    2
    """

    tokens: tuple[str, ...]
    counts: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "tokens", tuple(self.tokens))
        if self.counts is not None:
            object.__setattr__(self, "counts", tuple(self.counts))
            if len(self.counts) != len(self.tokens):
                raise MtvocabError(
                    f"There are {len(self.tokens)} tokens but {len(self.counts)} counts. "
                    "Give one count for each token, or none."
                )

    def __len__(self) -> int:
        return len(self.tokens)


def read_eole_vocab(path: str | os.PathLike[str], min_frequency: int = 0) -> Vocab:
    """Return the rows of the EOLE vocabulary file `path` whose count is at least `min_frequency`.

    They keep the file's order. A file without counts gives all its rows. Tokens are never cleaned:
    only a byte order mark is dropped, and CR ends the rows of a file that has no LF. EOLE itself
    does neither, so repair such a file for it with `mtvocab check --fix`.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     write_eole_vocab(Vocab(["der", "Hund"], counts=[9, 1]), f"{folder}/de.vocab")
    ...     read_eole_vocab(f"{folder}/de.vocab", min_frequency=2)
    Vocab(tokens=('der',), counts=(9,))
    """
    lines = _split_rows(whole_text(read_bytes(Path(path)), str(path)))
    if not lines:
        raise MtvocabError(f"{path}:1: the file is empty (''). List one token on each line.")
    if _has_only_cr(lines):  # and then one LF at its end
        raise MtvocabError(f"{path}: {_ONLY_CR}. `mtvocab check --fix` writes a repaired copy.")
    if not _looks_counted(lines[0]):
        return Vocab(tuple(lines))
    tokens, counts = [], []
    for number, line in enumerate(lines, 1):
        try:
            token, count = _parse_row(line)
        except ValueError as error:
            raise MtvocabError(
                f"{path}:{number}: {error}.\nLine 1 has a count, so every row needs a token and a "
                "count. `mtvocab check --fix` writes a repaired copy."
            ) from None
        if count >= min_frequency:
            tokens.append(token)
            counts.append(count)
    return Vocab(tuple(tokens), tuple(counts))


def _split_rows(text: str) -> list[str]:
    r"""Split text at LF and CRLF, and at nothing else.

    >>> _split_rows("a\r\nb\u2028c\nd\r")
    ['a', 'b\u2028c', 'd']
    """
    if text and not text.endswith("\n"):
        text += "\n"
    return text.replace("\r\n", "\n").split("\n")[:-1]


def _has_only_cr(lines: Sequence[str]) -> bool:
    """Return whether EOLE finds only one row in a file, with CRs that were meant to end rows."""
    return len(lines) == 1 and "\r" in lines[0]


def _looks_counted(line: str) -> bool:
    """Return whether EOLE expects a count in every row of a file that starts with this line.

    >>> _looks_counted("hello 100"), _looks_counted("hello invalid")
    (True, False)
    """
    fields = line.split(None, 1)
    return "\t" in line or (len(fields) == 2 and fields[1].strip().isdigit())


def _parse_row(line: str) -> tuple[str, int]:
    """Return the token and count of a row, or raise a `ValueError` that says what is wrong."""
    token, tab, text = line.rpartition("\t")
    if not tab:
        fields = line.split(None, 1)
        if len(fields) < 2:
            raise ValueError(f"the row {quote(line)} {'has no count' if fields else 'is blank'}")
        token, text = fields
    if not token:
        raise ValueError(f"the token in {quote(line)} is empty")
    try:
        if (count := int(text)) >= 0:
            return token, count
    except ValueError:
        pass
    raise ValueError(f"the count in {quote(line)} is not a nonnegative integer")


def write_eole_vocab(vocab: Vocab, path: str | os.PathLike[str]) -> None:
    r"""Write `vocab` to the file `path`: with counts, or tokens only if `vocab.counts` is `None`.

    A vocabulary that EOLE would not read back the same is refused, and nothing is written.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     write_eole_vocab(Vocab(["der", "Hund"], counts=[9, 1]), f"{folder}/de.vocab")
    ...     Path(folder, "de.vocab").read_text()
    'der\t9\nHund\t1\n'
    """
    write_file(Path(path), vocab_bytes(vocab, str(path)))


def vocab_bytes(vocab: Vocab, name: str) -> bytes:
    """Return the content of a vocabulary file, which errors call `name`."""
    if not vocab.tokens:
        raise MtvocabError(f"{name}: not written: EOLE rejects an empty vocabulary.")
    seen: set[str] = set()
    rows = []
    for index, token in enumerate(vocab.tokens):
        problem = _why_unwritable(vocab, index) or (
            "it is there twice, and EOLE would move it to the front" if token in seen else None
        )
        if problem:
            raise MtvocabError(f"{name}: cannot write token {index}, {quote(token)}: {problem}.")
        seen.add(token)
        rows.append(f"{token}\n" if vocab.counts is None else f"{token}\t{vocab.counts[index]:d}\n")
    return "".join(rows).encode()


def _why_unwritable(vocab: Vocab, index: int) -> str | None:
    """Return why a row would not read back the same, with the remedy; `None` if it would."""
    token = vocab.tokens[index]
    if not isinstance(token, str) or not token:
        return "a token is a nonempty string. Remove it"
    if "\n" in token:
        return "a line feed would end its row. Remove it"
    if not token.isascii() and any("\ud800" <= char <= "\udfff" for char in token):
        return "UTF-8 cannot hold a lone surrogate. Remove it"
    if _has_only_cr(vocab.tokens):
        return "in the only row, its CR would be taken for a line end. Add another token"
    if index == 0 and token.startswith(BYTE_ORDER_MARK):
        return "it would be taken for a byte order mark. Put another token first"
    if vocab.counts is not None:
        count = vocab.counts[index]
        if not isinstance(count, numbers.Integral) or count < 0:
            return f"its count {quote(count)} is not a nonnegative integer"
    elif token.endswith("\r"):
        return "its CR would be taken for part of the line end. Write counts too"
    elif index == 0 and _looks_counted(token):
        return "as the first line, it would make the file look counted. Write counts too"
    return None


def specials_in_use(tokens: Sequence[str]) -> tuple[str, ...]:
    """Guess how EOLE's config spelled the specials: as we do, if the file lists all of ours."""
    present = set(tokens)
    ours = present.issuperset(SPECIAL_TOKENS) and not present.issuperset(EOLE_SPECIALS)
    return SPECIAL_TOKENS if ours else EOLE_SPECIALS


def unknown_first(specials: Sequence[str]) -> list[str]:
    """Return the specials, given in the order of our IDs, in the order in which EOLE adds them."""
    pad, unk, bos, eos = specials
    return [unk, pad, bos, eos]


def eole_order(tokens: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return the tokens in the order of EOLE's IDs, given the rows of its file.

    First come the `wanted` tokens that the file lacks: specials, and what transforms add. Then
    come the repeated rows, and then the rest.

    >>> eole_order(["a", "b", "<s>", "b"], unknown_first(EOLE_SPECIALS))
    ['<unk>', '<blank>', '</s>', 'b', 'a', '<s>']
    """
    rows = Counter(tokens)
    missing = [token for token in dict.fromkeys(wanted) if token not in rows]
    return missing + [token for token, _ in rows.most_common()]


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
    if found.rows != 1 or not _has_only_cr(_lines_of(data)):
        return found
    meant = _check_rows(data.replace(b"\r", b"\n"))
    problems = [
        Problem(1, "CR line ends", _ONLY_CR, "ended the rows with LF", fatal=found.rejected)
    ]
    problems += [replace(problem, fatal=False) for problem in meant.problems]
    return replace(found, problems=problems, repaired=meant.repaired)


def _lines_of(data: bytes) -> list[str]:
    return _split_rows(data.decode(errors="surrogateescape"))


def _check_rows(data: bytes) -> FileCheck:
    """Check the content of a file whose rows end with LF or CRLF."""
    as_eole_sees = _lines_of(data)
    lines = _lines_of(data.removeprefix(codecs.BOM_UTF8))
    if not lines:
        empty = Problem(1, "empty files", "the file is empty", None, fatal=True)
        return FileCheck(False, 0, {}, [empty], None)

    counted = _looks_counted(as_eole_sees[0])
    # The first line decides for EOLE, but the other rows tell what was meant.
    rest = [line for line in lines[1:] if line]
    with_count = [line for line in rest if _looks_counted(line) or _SPACE_AND_COUNT.fullmatch(line)]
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
    needs_counts = _looks_counted(tokens[0]) or any(token.endswith("\r") for token in tokens)
    return Vocab(tokens, tuple(counts.values()) if counted or needs_counts else None)


def _salvage(line: str) -> tuple[str, int, str | None]:
    """Return a row's token and count as far as they can be read, and what is wrong, if anything."""
    try:
        return *_parse_row(line), None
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
