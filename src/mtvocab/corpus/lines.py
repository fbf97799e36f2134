"""Turns the bytes of a file into lines. Every reader of lines goes through here.

Text is UTF-8, and a byte order mark is dropped. Only LF ends a line; a CR before it is dropped.
"""

import codecs
import select
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.files import bytes_around, decode, name_of, open_bytes
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.kinds import check_start
from mtvocab.errors import MtvocabError, warn

BLOCK_BYTES = 4 << 20
_EAGER_BLOCK_BYTES = 1 << 20  # encoding a block takes many times its size in memory
MAX_LINE_BYTES = 8 << 20

# A writer that sends this much to a pipe at once is likely to send more, so it gets a moment.
_FLOWING_BYTES = 4096
_WAIT_SECONDS = 0.005

_SUSPICIOUS_CRS = 3  # in one line

_CR_LINE_ENDS = "has CR but no LF between sentences, so they are one line. Convert the CRs to LF."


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
    """Yield a file's lines as Python strings, without their line ends."""
    for block in read_blocks(path):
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
    data: Iterable[bytes], name: str, bad: BadLines | None = None
) -> Iterator[pa.Array]:
    """Yield the lines of the file `name` as arrays, given its bytes in chunks of any size."""
    bad, line = bad or BadLines(), 1
    # Each looks for the trace of an accident, and is removed once it has found one.
    finders = [_find_nul, _find_byte_order_mark, _find_cr_line_ends]
    for block in _whole_lines(data, skip=bad.skip):
        if line == 1:
            if not (block := block.removeprefix(codecs.BOM_UTF8)):
                continue
            check_start(block, name)
            # UTF-16 without a byte order mark can be valid UTF-8, but is full of NUL bytes.
            if (nul := block.partition(b"\n")[0].find(0)) >= 0:
                raise MtvocabError(
                    f"{name}:1: holds a NUL byte, at {bytes_around(block, nul)}. If the file is "
                    "UTF-16, convert it to UTF-8 with iconv. Otherwise it is binary or damaged; "
                    "`tr -d '\\0'` removes such bytes."
                )
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n")
        lines = _decoded_lines(block, name, line, bad)
        if line == 1 and len(lines) == 1 and b"\r" in block.rstrip(b"\r\n"):
            warn(f"{name}:1: {_CR_LINE_ENDS}")
            finders.remove(_find_cr_line_ends)
        for find in list(finders):
            if found := find(block):
                position, message = found
                lines_before = block.count(b"\n", 0, position)
                warn(f"{name}:{line + lines_before}: {message}")
                finders.remove(find)
        yield lines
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


def _decoded_lines(block: bytes, name: str, first_line: int, bad: BadLines) -> pa.Array:
    """Split whole lines of bytes into strings: all at once, or one by one if any may be bad."""
    try:
        text = pa.array([block], pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        text = None
    if text is None or len(block) > MAX_LINE_BYTES:
        rows = enumerate(block.removesuffix(b"\n").split(b"\n"), first_line)
        return pa.array([_decoded_line(row, name, line, bad) for line, row in rows], pa.string())
    lines = pc.split_pattern(text, "\n").flatten()
    return lines[:-1] if block.endswith(b"\n") else lines


def _decoded_line(row: bytes, name: str, line: int, bad: BadLines) -> str | None:
    """Return one line as text, or None if it is bad and is skipped."""
    if len(row) > MAX_LINE_BYTES:
        fault = too_long(f"{name}:{line}", has_cr=b"\r" in row[:-1])
        bad.found_unreadable(line, fault, _unpaired_quote(row).decode())
        return None
    try:
        return decode(row, name, line)
    except MtvocabError as error:
        bad.found_unreadable(line, error, row.decode(errors="replace"))
        return None


def too_long(place: str, *, has_cr: bool = False) -> MtvocabError:
    """Return the error for a line that is past the limit."""
    remedy = (
        "It holds CR, which does not end a line here: convert the line ends to LF."
        if has_cr
        else "Split the text into sentences, with LF between them."
    )
    return MtvocabError(
        f"{place}: the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. {remedy}"
    )


def _find_nul(block: bytes) -> tuple[int, str] | None:
    """Return the position of the first NUL byte and a message about it, if there is one."""
    if (position := block.find(0)) < 0:
        return None
    return position, (
        "holds NUL bytes, which are read as text. If the file is UTF-16, convert it to UTF-8 with "
        "iconv; otherwise it is probably damaged."
    )


def _find_byte_order_mark(block: bytes) -> tuple[int, str] | None:
    """Find a byte order mark past the start of the file."""
    # One byte is found many times as fast as three.
    if codecs.BOM_UTF8[0] not in block or (position := block.find(codecs.BOM_UTF8)) < 0:
        return None
    return position, (
        "holds a byte order mark (U+FEFF), which is read as text. Were files joined with cat? "
        "Give them one by one, or remove the marks."
    )


def _find_cr_line_ends(block: bytes) -> tuple[int, str] | None:
    """Find a line with several CRs, which were line ends. One stray CR is only whitespace."""
    if b"\r" not in block:
        return None
    position = 0
    for row in block.split(b"\n"):
        if row.rstrip(b"\r").count(b"\r") >= _SUSPICIOUS_CRS:
            return position, _CR_LINE_ENDS
        position += len(row) + 1
    return None
