"""A subword-nmt codes file as a backend."""

from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from mtvocab.core.backend import Merge
from mtvocab.core.pipeline import build_backend
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.token_lists import numbered, pieces_in, require_fit
from mtvocab.formats.tokenizer_json import without_special_merges
from mtvocab.settings import TextSettings
from mtvocab.specials import WORD_END


def respell(row: str, joiner: str, end: str = WORD_END) -> str:
    """subword-nmt marks the pieces that go on; we mark those that end a word.

    >>> respell("Hun@@", "@@"), respell("d", "@@")
    ('Hun', 'd</w>')
    """
    return row.removesuffix(joiner) if row.endswith(joiner) and row != joiner else row + end


def from_codes(path: Path, rows: Sequence[str] = (), joiner: str = "@@") -> Tokenizer:
    """`rows` come first, for a toolkit that numbers the pieces in its own way."""
    merges = without_special_merges(_read_codes(path), (), path)
    tokens = [respell(row, joiner) for row in rows]
    require_fit(tokens, set(pieces_in(merges)), path)
    settings = TextSettings(word_marker="suffix", unicode_form="none")
    return build_backend(settings, numbered(tokens, pieces_in(merges)), merges)


def _read_codes(path: Path) -> list[Merge]:
    lines = [line.strip(" ") for line in read_lines(path)]
    if not lines or lines[0].split() != ["#version:", "0.2"]:
        raise MtvocabError(
            f"{path}:1: {quote(''.join(lines[:1]))} starts neither a SentencePiece model nor "
            "subword-nmt codes of '#version: 0.2'. Older codes end words differently and cannot "
            "be reproduced; import without the model for an approximate tokenizer."
        )
    while not lines[-1]:
        lines.pop()
    merges: dict[Merge, None] = {}
    for number, line in enumerate(lines[1:], 2):
        left, _, right = line.partition(" ")
        if not right or " " in right:
            raise MtvocabError(
                f"{path}:{number}: {quote(line)} is not two symbols with a space between them. "
                "Restore the codes file as subword-nmt wrote it."
            )
        merges[left, right] = None
    return list(merges)
