"""Reads a file of BPE codes, as subword-nmt or fastBPE writes it, and cuts text with it."""

import functools
import importlib
import importlib.util
import io
import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from tokenizers import Tokenizer

from mtvocab.core.backend import Merge
from mtvocab.core.pipeline import build_backend
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, option, quote
from mtvocab.formats.agreement import Limit
from mtvocab.formats.sniffing import mostly
from mtvocab.formats.token_lists import (
    numbered,
    pieces_in,
    require_own_model,
    without_special_merges,
)
from mtvocab.settings import TextSettings
from mtvocab.specials import ASCII_WHITESPACE, WORD_END

JOINER = "@@"

_HEADER = "#version: 0.2"
_LINES_THAT_TELL = 100  # whether the merges have counts
# Both programs part words only at a plain space, and normalise nothing.
_SETTINGS = TextSettings(word_marker="suffix", unicode_form="none", keep_unicode_spaces=True)

_Segment = Callable[[list[str]], list[str]]  # lines to lines of pieces, marked with `JOINER`


def respell(row: str, joiner: str, end: str = WORD_END) -> str:
    """Spell a row our way: subword-nmt marks the pieces that go on, and we those that end a word.

    >>> respell("Hun@@", "@@"), respell("d", "@@")
    ('Hun', 'd</w>')
    """
    return row.removesuffix(joiner) if row.endswith(joiner) and row != joiner else row + end


class Codes:
    """Holds the merges of a codes file.

    subword-nmt's file has a version line. fastBPE's has none, and a count after each merge.
    """

    def __init__(self, path: Path, joiner: str = JOINER) -> None:
        self.path, self.joiner = path, joiner
        lines = [line.strip(" ") for line in read_lines(path)]
        while lines and not lines[-1]:
            lines.pop()
        self._is_fastbpe = mostly(r"[^ ]+ [^ ]+ \d+", lines[:_LINES_THAT_TELL])
        if not self._is_fastbpe and (not lines or lines[0].split() != _HEADER.split()):
            raise MtvocabError(
                f"{path}:1: {quote(''.join(lines[:1]))} starts neither a SentencePiece model nor "
                f"codes of fastBPE or of subword-nmt's {_HEADER!r}. Older codes end words "
                "differently and cannot be reproduced. Import a vocabulary file without them, with "
                f"{option('approximate')}."
            )
        first = 0 if self._is_fastbpe else 1
        merges = (self._merge(line, n) for n, line in enumerate(lines[first:], first + 1))
        self.merges = list(dict.fromkeys(merges))

    @property
    def owner(self) -> str:
        """The name of the program that applies these codes."""
        return "fastBPE" if self._is_fastbpe else "subword-nmt"

    @property
    def runs_itself(self) -> bool:
        """Whether that program is installed, so that `cut` works."""
        return importlib.util.find_spec(self.owner.replace("-", "_")) is not None

    @property
    def limits(self) -> list[Limit]:
        """The kinds of text that no tokenizer of ours cuts as the owner does."""
        return [
            Limit(
                "text with a tab or another ASCII control space",
                f"{self.owner} parts words only at a plain space",
                lambda line: any(space in line for space in ASCII_WHITESPACE if space != " "),
            ),
            Limit(
                f"text that holds {self.joiner!r} or {WORD_END!r}",
                f"{self.owner} does not tell these from its own marks",
                lambda line: self.joiner in line or WORD_END in line,
            ),
        ]

    def cut(self, lines: list[str]) -> list[list[str]]:
        """Have the owner cut each line. A piece whose word goes on ends in the joiner."""
        rows = (filter(None, line.split(" ")) for line in self._segment(lines))
        return [[piece.replace(JOINER, self.joiner) for piece in row] for row in rows]

    def alphabet(self) -> list[str]:
        """Return the characters of the merges as rows, each inside a word and at its end."""
        chars = {char for pair in self.merges for char in "".join(pair).removesuffix(WORD_END)}
        return [char + ending for char in sorted(chars) for ending in (self.joiner, "")]

    def backend(
        self, rows: Sequence[str], others: Collection[str] = (), tags: Collection[str] = ()
    ) -> Tokenizer:
        """Build a backend whose IDs from 4 on are `rows`, and then the pieces that they lack.

        `others` and `tags` are rows that need not come from these codes.
        """
        merges = without_special_merges(self.merges, ())
        tokens = {row: row if row in tags else respell(row, self.joiner) for row in rows}
        expected = [token for row, token in tokens.items() if row not in others and row not in tags]
        require_own_model(expected, set(pieces_in(merges)), self.path)
        return build_backend(_SETTINGS, numbered(tokens.values(), pieces_in(merges)), merges)

    def _merge(self, line: str, number: int) -> Merge:
        match line.split(" "):
            case [left, right] if not self._is_fastbpe:
                return left, right
            case [left, right, count] if self._is_fastbpe and left and right and count.isdigit():
                return left, right
        shape = "two symbols and a count" if self._is_fastbpe else "two symbols"
        raise MtvocabError(
            f"{self.path}:{number}: {quote(line)} is not {shape} with a space between them. "
            f"Restore the codes file as {self.owner} wrote it."
        )

    @functools.cached_property
    def _segment(self) -> _Segment:
        """The owner's own code, loaded with these merges."""
        # Neither program reads a file without merges, so such a file gets one that never applies.
        merges = self.merges or [(WORD_END, WORD_END)]
        return _fastbpe(merges) if self._is_fastbpe else _subword_nmt(merges)


def _subword_nmt(merges: Sequence[Merge]) -> _Segment:
    text = "\n".join([_HEADER, *map(" ".join, merges)])
    bpe = importlib.import_module("subword_nmt.apply_bpe").BPE(io.StringIO(text))
    return lambda lines: [bpe.segment(line) for line in lines]


def _fastbpe(merges: Sequence[Merge]) -> _Segment:
    # It aborts the process on a file that makes a piece twice, so it gets a clean copy.
    rows: dict[str, str] = {}
    for left, right in merges:
        rows.setdefault(left + right, f"{left} {right} 1\n")
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "codes")).write_bytes("".join(rows.values()).encode())
        return importlib.import_module("fastBPE").fastBPE(str(copy)).apply
