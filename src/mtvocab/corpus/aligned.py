"""Reads several inputs side by side, so that line n of each arrives at the same time."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from mtvocab.corpus.corpora import Block

_Key = TypeVar("_Key")


def side_by_side(inputs: Mapping[_Key, Iterable[Block]]) -> Iterator[dict[_Key, Block]]:
    """Yield the same lines of every input at a time. An input that has ended is left out.

    >>> import pyarrow as pa
    >>> de, en = [(pa.array(["ja", "nein", "gut"]),)], [(pa.array(["yes"]),), (pa.array(["no"]),)]
    >>> for step in side_by_side({"de": de, "en": en}):
    ...     print({name: lines.to_pylist() for name, (lines,) in step.items()})
    {'de': ['ja'], 'en': ['yes']}
    {'de': ['nein'], 'en': ['no']}
    {'de': ['gut']}
    """
    readers = {key: _nonempty_blocks(blocks) for key, blocks in inputs.items()}
    waiting = {key: block for key, blocks in readers.items() if (block := next(blocks, None))}
    while waiting:
        size = min(len(block[0]) for block in waiting.values())
        yield {key: tuple(lines[:size] for lines in block) for key, block in waiting.items()}
        for key, block in list(waiting.items()):
            if len(block[0]) > size:
                waiting[key] = tuple(lines[size:] for lines in block)
            elif following := next(readers[key], None):
                waiting[key] = following
            else:
                del waiting[key]


def _nonempty_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """Return the blocks that have lines, with the first two already read.

    Asking for a second block closes a small file, so hundreds of them can be read side by side.
    """
    nonempty = (block for block in blocks if len(block[0]))
    return itertools.chain(list(itertools.islice(nonempty, 2)), nonempty)
