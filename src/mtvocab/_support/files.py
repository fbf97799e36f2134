"""Opening files, compressed or not, and turning their bytes into text."""

import bz2
import codecs
import contextlib
import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import xz

from mtvocab.errors import MtvocabError, quote

if sys.version_info >= (3, 14):
    from compression._common._streams import DecompressReader
else:
    from _compression import DecompressReader

STDIN = Path("-")
LFS_START = b"version https://git-lfs."
LFS_POINTER = "is a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`."

# A file can hold several streams. `bz2.open` and `lzma.open` take a damaged one for the end of the
# file, so .bz2 gets the reader behind them without that leniency, and .xz another library.
_COMPRESSED: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": lambda file: io.BufferedReader(DecompressReader(file, bz2.BZ2Decompressor)),
    ".xz": xz.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}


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
    suffix = path.suffix.lower() if decompress else ""
    if suffix == ".xz" and not path.is_file():
        raise MtvocabError(f"{path}: .xz cannot be read from a pipe. Pipe it through xzcat.")
    try:
        if path == STDIN:
            yield sys.stdin.buffer
        else:
            unpacked = _COMPRESSED.get(suffix, contextlib.nullcontext)
            with path.open("rb") as file, unpacked(file) as stream:
                yield stream
    except (OSError, EOFError, zlib.error, xz.XZError) as error:
        if path.is_file() and is_lfs_pointer(path):
            raise MtvocabError(f"{path}: {LFS_POINTER}") from None
        raise MtvocabError(
            f"{name_of(path)}: cannot be read ({error}). "
            "Check that it is readable, complete, and compressed as its name says."
        ) from None


def is_lfs_pointer(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(len(LFS_START)) == LFS_START
    return False


def decode(data: bytes, name: str, first_line: int = 1) -> str:
    """Decode whole lines of a file, the first of which is line `first_line`."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise not_utf8(data, error.start, name, first_line) from None


def not_utf8(data: bytes, position: int, name: str, first_line: int) -> MtvocabError:
    line = first_line + data.count(b"\n", 0, position)
    start = max(data.rfind(b"\n", 0, position) + 1, position - 20)
    return MtvocabError(
        f"{name}:{line}: not UTF-8 text, at {quote(data[start : position + 10])}. Save it as UTF-8 "
        "(iconv converts Latin-1 or UTF-16)."
    )


def read_text(path: Path) -> str:
    """A whole file that is small by nature, such as a config."""
    with open_bytes(path) as stream:
        return decode(stream.read().removeprefix(codecs.BOM_UTF8), name_of(path))


def read_bytes(path: Path) -> bytes:
    with open_bytes(path, decompress=False) as stream:
        return stream.read()


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise MtvocabError(
            f"{path}:{error.lineno}: damaged, or not a JSON file ({error.msg}). "
            "Copy the tokenizer again, or give the path of a tokenizer.json."
        ) from None
    except RecursionError:
        raise MtvocabError(
            f"{path}: its JSON is nested too deeply to be a tokenizer's. Check the path."
        ) from None
