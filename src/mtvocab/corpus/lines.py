"""The one place where bytes become lines.

Text is UTF-8, and a byte order mark is dropped. Only LF ends a line; a CR before it is dropped.
"""

import bz2
import codecs
import contextlib
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab.errors import MtvocabError, quote, warn

STDIN = Path("-")
BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 8 << 20

_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def name_of(path: Path) -> str:
    return "stdin" if path == STDIN else str(path)


def format_of(path: Path) -> str:
    """The extension that says what a file holds, once decompressed.

    >>> format_of(Path("train.JSONL.gz"))
    '.jsonl'
    """
    return (Path(path.stem) if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


def text_size(path: Path) -> int | None:
    """Bytes of text, if that is known without reading."""
    known = path.is_file() and path.suffix.lower() not in _COMPRESSED
    return path.stat().st_size if known else None


def require_file(path: Path) -> None:
    if path.is_dir():
        raise MtvocabError(f"{path}: is a folder. Name a file.")
    if path != STDIN and not path.exists():
        raise MtvocabError(f"{path}: no such file (looked for {path.absolute()}). Check the path.")


@contextlib.contextmanager
def open_bytes(path: Path, *, decompress: bool = True) -> Iterator[BinaryIO]:
    """Open a file, a compressed file or stdin; a failure to read it names the file."""
    require_file(path)
    try:
        if path == STDIN:
            yield sys.stdin.buffer
        else:
            opener = _COMPRESSED.get(path.suffix.lower() if decompress else "", open)
            with opener(path, "rb") as stream:
                yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise MtvocabError(
            f"{name_of(path)}: cannot be read ({error}). "
            "Check that it is readable, complete, and compressed as its name says."
        ) from None


def decode(data: bytes, name: str, first_line: int = 1) -> str:
    """Decode whole lines of a file, the first of which is line `first_line`."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise _not_utf8(data, error.start, name, first_line) from None


def _not_utf8(data: bytes, position: int, name: str, first_line: int) -> MtvocabError:
    line = first_line + data.count(b"\n", 0, position)
    start = max(data.rfind(b"\n", 0, position) + 1, position - 20)
    return MtvocabError(
        f"{name}:{line}: not UTF-8 text, at {quote(data[start : position + 10])}. Save it as UTF-8 "
        "(iconv converts Latin-1 or UTF-16), or, if it is compressed, name it .gz, .bz2 or .xz."
    )


def read_text(path: Path) -> str:
    """A whole file that is small by nature, such as a config."""
    with open_bytes(path) as stream:
        return decode(stream.read().removeprefix(codecs.BOM_UTF8), name_of(path))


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
                raise _not_utf8(block, nul, name, line)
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
