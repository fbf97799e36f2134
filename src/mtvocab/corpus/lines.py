"""The one place where bytes become lines.

Text is UTF-8, and a byte order mark is dropped. Only LF ends a line; a CR before it is dropped.
"""

import codecs
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.files import decode, name_of, not_utf8, open_bytes
from mtvocab.errors import MtvocabError, warn

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 8 << 20


def read_blocks(path: Path) -> Iterator[pa.Array]:
    """Stream a file as arrays of lines, empty lines included."""
    name, line = name_of(path), 1
    with open_bytes(path) as stream:
        size = 0 if stream.isatty() else BLOCK_BYTES  # a person wants an answer to each line
        while block := stream.read(size) + stream.readline(MAX_LINE_BYTES + 1):
            if line == 1 and not (block := block.removeprefix(codecs.BOM_UTF8)):
                break
            last_line = block.rfind(b"\n", 0, -1) + 1  # the others are shorter than a block
            if len(block) - last_line - block.endswith(b"\n") > MAX_LINE_BYTES:
                raise too_long(f"{name}:{line + block.count(10, 0, -1)}")
            # UTF-16 without a byte order mark can be valid UTF-8, but is full of NUL bytes.
            if line == 1 and (nul := block.partition(b"\n")[0].find(0)) >= 0:
                raise not_utf8(block, nul, name, line)
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n")
            lines = pc.split_pattern(_as_text(block, name, line), "\n").flatten()
            if line == 1 and b"\n" not in block and b"\r" in block[:-1]:
                warn(f"{name}: has CR but no LF, so it is one line. Convert its line ends to LF.")
            lines = lines[:-1] if block.endswith(b"\n") else lines
            yield lines
            line += len(lines)


def _as_text(block: bytes, name: str, first_line: int) -> pa.Array:
    try:
        return pa.array([block], pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        decode(block, name, first_line)  # slower, but it says where
        raise


def read_lines(path: Path) -> Iterator[str]:
    for block in read_blocks(path):
        yield from block.to_pylist()


def too_long(place: str) -> MtvocabError:
    return MtvocabError(
        f"{place}: the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
        "Split the text into sentences, with LF between them."
    )
