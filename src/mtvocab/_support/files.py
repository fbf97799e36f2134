"""Opens files, compressed or not, and turns their bytes into text."""

import bz2
import codecs
import contextlib
import gzip
import io
import itertools
import json
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import xz

from mtvocab._support.protection import protect
from mtvocab.errors import MtvocabError, quote

STDIN = Path("-")
LFS_START = b"version https://git-lfs."
LFS_POINTER = "is a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`."

START_BYTES = 64 << 10  # that tell what a file holds
_LF_WITHIN = 8 << 20  # bytes, or else the first line would be too long
MAX_CONFIG_BYTES = 4 << 20
_MAX_WHOLE_BYTES = 512 << 20  # of any other file that is read whole, such as a tokenizer.json

_REMEDY = "Check that it is readable, complete, and compressed as its name says."
_ZSTD_REMEDY = (
    "A file that needs too much memory is sound, but was made with `zstd --long`: pipe it through "
    "`zstd -dc --long=31`. Otherwise, check that it is readable, complete, and really zstd."
)

# How many bytes a message shows around one that is not UTF-8.
_SHOWN_BEFORE = 20
_SHOWN_AFTER = 10


class _Bz2Reader(io.RawIOBase):
    """Decompresses every stream of a .bz2 file, and raises an error at a damaged one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._stream = file, bz2.BZ2Decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text = b""
        while not text:
            data = b""
            if self._stream.eof:
                data = self._stream.unused_data or self._file.read(io.DEFAULT_BUFFER_SIZE)
                if not data:
                    return 0
                self._stream = bz2.BZ2Decompressor()
            elif self._stream.needs_input and not (data := self._file.read(io.DEFAULT_BUFFER_SIZE)):
                raise EOFError("it ends in the middle of a compressed stream")
            text = self._stream.decompress(data, len(buffer))
        buffer[: len(text)] = text
        return len(text)


# A file can hold several streams. `bz2.open` and `lzma.open` take a damaged one for the end of the
# file and lose the rest in silence, so neither is used. Arrow fails at an empty bz2 stream.
_DECOMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": lambda file: io.BufferedReader(_Bz2Reader(file)),
    ".xz": xz.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}


def name_of(path: Path) -> str:
    """Return what a message calls the file."""
    return "stdin" if path == STDIN else str(path)


def format_of(path: Path) -> str:
    """Return the extension that says what a file holds once it is decompressed, in lower case.

    >>> format_of(Path("train.JSONL.gz"))
    '.jsonl'
    """
    return (Path(path.stem) if path.suffix.lower() in _DECOMPRESSORS else path).suffix.lower()


def text_size(path: Path) -> int | None:
    """Return how many bytes of text a file has, or None for a pipe or a compressed file."""
    known = path.is_file() and path.suffix.lower() not in _DECOMPRESSORS
    return path.stat().st_size if known else None


def require_file(path: Path) -> None:
    """Refuse an input that is not there, and keep the running command from writing over it.

    Pipes and stdin count as files. Call this as soon as an input is named, in the calling thread.
    """
    if path == STDIN:
        if sys.stdin is None or sys.stdin.closed:
            raise MtvocabError("stdin: is closed, so there is no text to read. Pipe text in.")
    elif path.is_dir():
        raise MtvocabError(f"{path}: is a folder. Name a file.")
    elif not path.exists():
        raise MtvocabError(f"{path}: no such file (looked for {path.absolute()}). Check the path.")
    protect(path)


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
            decompressor = _DECOMPRESSORS.get(suffix, contextlib.nullcontext)
            with path.open("rb") as file:
                # Compressing an empty text still gives some bytes.
                if suffix in _DECOMPRESSORS and not file.peek(1):
                    raise EOFError("it has no bytes at all")
                with decompressor(file) as stream:
                    yield stream
    except (OSError, EOFError, zlib.error, xz.XZError) as error:
        refuse_lfs_pointer(path)
        remedy = _ZSTD_REMEDY if suffix == ".zst" and isinstance(error, OSError) else _REMEDY
        raise MtvocabError(f"{name_of(path)}: cannot be read ({error}). {remedy}") from None


def is_lfs_pointer(path: Path) -> bool:
    """Tell whether this is the stub that a clone without Git LFS has in place of a large file."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(len(LFS_START)) == LFS_START
    return False


def refuse_lfs_pointer(path: Path) -> None:
    """Refuse a file that is a Git LFS pointer. A pipe is not looked into."""
    if path.is_file() and is_lfs_pointer(path):
        raise MtvocabError(f"{path}: {LFS_POINTER}") from None


def with_lf(chunks: Iterable[bytes]) -> Iterator[bytes]:
    r"""Yield a file's bytes, with LF in place of CR if CR is the file's only line end.

    In a file that has an LF, every CR stays. The search for one ends at the longest line allowed.

    >>> [b"".join(with_lf(chunks)) for chunks in ([b"a\rb", b"\r"], [b"a\rb", b"\n"])]
    [b'a\nb\n', b'a\rb\n']
    """
    rest, start, size = iter(chunks), [], 0
    for chunk in rest:
        start.append(chunk)
        if b"\n" in chunk or (size := size + len(chunk)) > _LF_WITHIN:
            break
    is_cr = any(b"\r" in chunk for chunk in start) and b"\n" not in start[-1]
    for chunk in itertools.chain(start, rest):
        yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if is_cr else chunk


def decode(data: bytes, name: str, first_line: int = 1) -> str:
    """Decode whole lines of a file, the first of which is line `first_line`."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise MtvocabError(
            f"{name}:{line}: not UTF-8 text, at {bytes_around(data, error.start)}. Save it as "
            "UTF-8 (iconv converts Latin-1 or UTF-16)."
        ) from None


def bytes_around(data: bytes, position: int) -> str:
    """Quote the bytes around `position` for a message, starting no earlier than its line does."""
    start = max(data.rfind(b"\n", 0, position) + 1, position - _SHOWN_BEFORE)
    return quote(data[start : position + _SHOWN_AFTER])


def whole_text(data: bytes, name: str) -> str:
    """Decode all the bytes of a file, without its byte order mark."""
    return decode(b"".join(with_lf([data.removeprefix(codecs.BOM_UTF8)])), name)


def read_text(path: Path, limit: int = _MAX_WHOLE_BYTES) -> str:
    """Read the whole of a UTF-8 file that is small by nature, and has at most `limit` bytes."""
    refuse_lfs_pointer(path)
    data = bytearray()
    with open_bytes(path) as stream:
        while len(data) <= limit and (chunk := stream.read(1 << 20)):
            data += chunk
    if len(data) > limit:
        raise MtvocabError(
            f"{name_of(path)}: is larger than the limit of {limit >> 20} MiB for a file of its "
            "kind. Check the path."
        )
    return whole_text(bytes(data), name_of(path))


def read_start(path: Path) -> bytes:
    """Read the first bytes of a file. A folder has none, and a pipe can be read only once."""
    if not path.is_file():
        return b""
    with open_bytes(path) as stream:
        return stream.read(START_BYTES)


def start_as_text(path: Path) -> str:
    """Return the start of a file as text, whatever its bytes are, to tell what it holds."""
    return b"".join(with_lf([read_start(path)])).decode("utf-8-sig", errors="replace")


def refuse_cr_line_ends(path: Path) -> None:
    """Refuse a file that another program must read, if CR is its only line end."""
    if b"".join(with_lf([start := read_start(path)])) != start:
        raise MtvocabError(f"{path}: has CR but no LF, so its toolkit sees one line. Make them LF.")


def read_bytes(path: Path) -> bytes:
    """Read a whole file as it is stored, without decompressing it."""
    refuse_lfs_pointer(path)
    with open_bytes(path, decompress=False) as stream:
        return stream.read()


def read_json(path: Path) -> Any:
    """Read one of a tokenizer's JSON files."""
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path) -> Any:
    """Parse the text of one of a tokenizer's JSON files. `path` is only for messages."""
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


@contextlib.contextmanager
def reading_yaml(path: Path, error_class: type[MtvocabError] = MtvocabError) -> Iterator[None]:
    r"""Raise `error_class` if the PyYAML calls inside fail on the text of `path`.

    >>> import yaml
    >>> with reading_yaml(Path("my.yaml")):
    ...     yaml.safe_load("a: 1\n\tb: 2")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    mtvocab.errors.MtvocabError: my.yaml:2: not valid YAML (found character '\t' ...
    """
    import yaml  # here, because most commands read no YAML

    try:
        yield
    except RecursionError:
        raise error_class(
            f"{path}: not valid YAML (it is nested far too deeply to be a config). Check the path."
        ) from None
    except (yaml.YAMLError, ValueError) as error:  # a date such as 2024-13-01 is a ValueError
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else path
        raise error_class(
            f"{place}: not valid YAML ({getattr(error, 'problem', error)}). Write one `key: value` "
            "a line, indent with spaces, and put quotes around a value with special characters."
        ) from None
