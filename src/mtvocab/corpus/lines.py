"""Turns the bytes of a file into lines. Every reader of lines goes through here.

Text is UTF-8. LF or CRLF ends a line, and so does CR in a file that has no LF. A byte order mark is
dropped, also where `cat` or `paste` left it, and a line with a NUL is a bad line.
"""

import codecs
import re
import select
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.files import bytes_around, decode, name_of, open_bytes, with_lf
from mtvocab.corpus.kinds import check_start
from mtvocab.errors import MtvocabError, option, warn

BLOCK_BYTES = 4 << 20
_EAGER_BLOCK_BYTES = 1 << 20  # encoding a block takes many times its size in memory
MAX_LINE_BYTES = 8 << 20

# A writer that sends this much to a pipe at once is likely to send more, so it gets a moment.
_FLOWING_BYTES = 4096
_WAIT_SECONDS = 0.005

# Byte order marks at the start of a line or of a field. One inside a sentence is its own.
_MARKS = re.compile(rb"\xef\xbb\xbf(?<![^\n\t]...)(?:\xef\xbb\xbf)*")


class BadLines:
    """Raises an error at the first bad line of one input or, with `skip`, counts them all.

    `skip` is None where the user cannot choose to skip, so that the error does not offer it.
    """

    def __init__(self, *, skip: bool | None = None) -> None:
        self.skip = skip
        # The CSV reader sets this to a dict, to get what remains of each line that is not text.
        self.remains: dict[int, str] | None = None
        self._count = 0
        self._first: tuple[int, MtvocabError] | None = None

    def found(self, line: int, error: MtvocabError, count: int = 1) -> None:
        """Raise `error`, or note that `count` lines are skipped, of which `line` is the first."""
        if not self.skip:
            hint = f" Or leave such lines out: {option('skip_bad_lines')}."
            raise (error if self.skip is None else MtvocabError(f"{error}{hint}")) from None
        self._count += count
        # A block is checked for one kind of fault after another, so lines come out of order.
        if self._first is None or line < self._first[0]:
            self._first = line, error

    def found_unreadable(self, line: int, error: MtvocabError, remains: str) -> None:
        """Do as `found` does, for a line that is not text. `remains` is what can be made of it."""
        self.found(line, error)
        if self.remains is not None:
            self.remains[line] = remains

    def also_skipped(self, count: int) -> None:
        """Note that `count` more lines are skipped, because they share a row with a bad one."""
        self._count += count

    def report(self, name: str) -> None:
        """Warn of the skipped lines, if there were any, once the input `name` has been read."""
        if self._first:
            lines = "line" if self._count == 1 else "lines"
            warn(f"{name}: skipped {self._count:,} bad {lines}. The first: {self._first[1]}")


def read_blocks(
    path: Path, *, eager: bool = False, bad: BadLines | None = None
) -> Iterator[pa.Array]:
    """Stream a file as arrays of lines, empty lines included. A line that `bad` skips is null.

    `eager` is for a filter, which hands each block on at once. The blocks are then smaller, and
    the whole lines that have arrived on a pipe or a terminal are given without waiting for more.
    """
    with open_bytes(path) as stream:
        live = (eager and not stream.seekable()) or stream.isatty()
        size = min(BLOCK_BYTES, _EAGER_BLOCK_BYTES) if eager else BLOCK_BYTES
        chunks = _chunks_as_they_arrive(stream, size) if live else read_chunks(stream, size)
        yield from split_lines(chunks, name_of(path), bad)


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a list of tokens or merges, in which a NUL or a U+FEFF can be a token."""
    with open_bytes(path) as stream:
        for block in split_lines(read_chunks(stream), name_of(path), verbatim=True):
            yield from block.to_pylist()


def read_chunks(stream: BinaryIO, size: int | None = None) -> Iterator[bytes]:
    """Yield the rest of a stream in chunks of `size` bytes, by default `BLOCK_BYTES`."""
    while chunk := stream.read(size or BLOCK_BYTES):
        yield chunk


def _chunks_as_they_arrive(stream: Any, full: int) -> Iterator[bytes]:
    """Yield a chunk when it has `full` bytes, or sooner when the writer pauses."""
    parts: list[bytes] = []
    size = 0
    while part := stream.read1(full):
        parts.append(part)
        size += len(part)
        if size >= full or len(part) < _FLOWING_BYTES or not _has_more(stream):
            yield b"".join(parts)
            parts, size = [], 0
    yield b"".join(parts)


def _has_more(stream: BinaryIO) -> bool:
    """Tell whether more bytes arrive within a moment."""
    try:
        return bool(select.select([stream], [], [], _WAIT_SECONDS)[0])
    except OSError:  # Windows can watch only sockets
        return False


def split_lines(
    data: Iterable[bytes], name: str, bad: BadLines | None = None, *, verbatim: bool = False
) -> Iterator[pa.Array]:
    """Yield the lines of the file `name` as arrays, given its bytes in chunks of any size.

    With `verbatim`, NUL stays, as does a byte order mark that is not the file's first character.
    """
    bad, line = bad or BadLines(), 1
    for block in _whole_lines(with_lf(data), skip=bool(bad.skip)):
        if line == 1:
            check_start(block := block.removeprefix(codecs.BOM_UTF8), name)
        if not verbatim and codecs.BOM_UTF8[0] in block:  # one byte is found many times as fast
            block = _MARKS.sub(b"", block)
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n")
        if block:
            yield (lines := _decoded_lines(block, name, line, bad, verbatim))
            line += len(lines)


def _whole_lines(data: Iterable[bytes], *, skip: bool) -> Iterator[bytes]:
    """Regroup chunks so that each ends with a line. Without `skip`, an overlong line is the last.

    Of an overlong line, only enough is kept to show that it is, and whether its quotes pair up.
    """
    limit = MAX_LINE_BYTES + len(codecs.BOM_UTF8 + b"\r")
    rest: list[bytes] = []
    size = 0  # of the unfinished line
    for chunk in data:
        if cut := chunk.rfind(b"\n") + 1:
            yield b"".join([*rest, memoryview(chunk)[:cut]])
            rest, size = [], 0
        rest.append(chunk[cut:] if size <= limit else _unpaired_quote(chunk))
        size += len(chunk) - cut
        if size > limit and not skip:
            break
    if size:
        yield b"".join(rest)


def _unpaired_quote(data: bytes) -> bytes:
    """Return one quote if `data` has an odd number of them: in CSV, it opens or closes a field."""
    return b'"' * (data.count(b'"') % 2)


def _decoded_lines(block: bytes, name: str, first: int, bad: BadLines, verbatim: bool) -> pa.Array:
    """Split whole lines of bytes into strings: all at once, or one by one if any may be bad."""

    def decoded(row: bytes, line: int) -> str | None:
        try:
            if len(row) > MAX_LINE_BYTES:
                raise too_long(f"{name}:{line}")
            if not verbatim and 0 in row:
                raise MtvocabError(
                    f"{name}:{line}: holds a NUL byte, at {bytes_around(row, row.find(0))}. If the "
                    "file is UTF-16, convert it to UTF-8 with iconv. Otherwise it is damaged; "
                    "`tr -d '\\0'` removes such bytes."
                )
            return decode(row, name, line)
        except MtvocabError as error:
            remains = _unpaired_quote(row) if len(row) > MAX_LINE_BYTES else row
            bad.found_unreadable(line, error, remains.decode(errors="replace"))
            return None

    try:
        text = pa.array([block], pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        text = None
    if text is None or len(block) > MAX_LINE_BYTES or 0 in block:
        rows = enumerate(block.removesuffix(b"\n").split(b"\n"), first)
        return pa.array([decoded(row, line) for line, row in rows], pa.string())
    lines = pc.split_pattern(text, "\n").flatten()
    return lines[:-1] if block.endswith(b"\n") else lines


def too_long(place: str) -> MtvocabError:
    """Return the error for a line that is past the limit."""
    return MtvocabError(
        f"{place}: the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. Split the "
        "text into sentences, with LF between them."
    )
