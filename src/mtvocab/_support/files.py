"""Opening files, compressed or not, and turning their bytes into text."""

import bz2
import codecs
import contextlib
import gzip
import json
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from mtvocab.errors import MtvocabError, quote

STDIN = Path("-")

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
        raise not_utf8(data, error.start, name, first_line) from None


def not_utf8(data: bytes, position: int, name: str, first_line: int) -> MtvocabError:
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


def read_bytes(path: Path) -> bytes:
    with open_bytes(path, decompress=False) as stream:
        return stream.read()


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise MtvocabError(
            f"{path}:{error.lineno}: damaged, or not a JSON file ({error.msg}). "
            "Copy the tokenizer again, or give the path of a tokenizer.json."
        ) from None
