"""Two text files as a `Dataset`."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa

from mtvocab._support.atomic import replacing
from mtvocab._support.files import STDIN, open_bytes
from mtvocab.corpus.lines import read_blocks
from mtvocab.errors import MtvocabError, quote

_READING_RULES = b"1"  # part of the cache key: change it when files are read differently


def load_parallel(
    src: str | os.PathLike[str],
    tgt: str | os.PathLike[str],
    *,
    columns: Sequence[str] = ("src", "tgt"),
) -> datasets.Dataset:
    """Pair line n of `src` with line n of `tgt`, empty lines included.

    The result is memory-mapped from the `datasets` cache, under a hash of the files' content, so
    whatever is mapped from it is cached too.
    """
    if isinstance(columns, str) or len(columns) != 2 or columns[0] == columns[1]:
        raise MtvocabError(f"columns must be two different names, not {quote(columns)}.")
    paths = Path(src).expanduser(), Path(tgt).expanduser()
    key = hashlib.sha256(_READING_RULES + repr(tuple(columns)).encode())
    for path in paths:
        if path == STDIN or path.is_fifo():
            raise MtvocabError(f"{path}: a pipe cannot be read twice. Save it to a file first.")
        with open_bytes(path) as stream:
            key.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]

    cached = Path(datasets.config.HF_DATASETS_CACHE, "mtvocab", key.hexdigest()[:32], "pairs.arrow")
    if not cached.exists():
        schema = pa.schema(dict.fromkeys(columns, pa.string()))
        with replacing(cached) as scratch, pa.ipc.new_stream(str(scratch), schema) as writer:
            for block in _aligned(*paths):
                writer.write_batch(pa.record_batch(block, schema=schema))
    return datasets.Dataset.from_file(str(cached))


def _aligned(src: Path, tgt: Path) -> Iterator[list[pa.Array]]:
    readers = [read_blocks(src), read_blocks(tgt)]
    rest: list[Any] = [[], []]
    done = 0
    while True:
        rest = [lines or next(reader, []) for lines, reader in zip(rest, readers, strict=True)]
        if not (size := min(map(len, rest))):
            break
        yield [lines[:size] for lines in rest]
        rest, done = [lines[size:] for lines in rest], done + size
    totals = [done + len(lines) + sum(map(len, r)) for lines, r in zip(rest, readers, strict=True)]
    if totals[0] != totals[1]:
        raise MtvocabError(
            f"{src} has {totals[0]:,} lines, but {tgt} has {totals[1]:,}. Line n of one must "
            "translate line n of the other: look for a missing, split or extra blank line."
        )
    if not done:
        raise MtvocabError(f"{src} and {tgt} are empty. Give files with a sentence on each line.")
