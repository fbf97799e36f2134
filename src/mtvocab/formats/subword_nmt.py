"""A file of BPE codes, as subword-nmt or fastBPE writes it, as a backend."""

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
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.measuring import log, measure
from mtvocab.formats.sniffing import mostly
from mtvocab.formats.token_lists import numbered, pieces_in, require_fit, without_special_merges
from mtvocab.settings import TextSettings
from mtvocab.specials import UNK_ID, WORD_END

JOINER = "@@"

_HEADER = "#version: 0.2"

Segment = Callable[[list[str]], list[str]]  # lines to lines of pieces, marked with `JOINER`


def respell(row: str, joiner: str, end: str = WORD_END) -> str:
    """subword-nmt marks the pieces that go on; we mark those that end a word.

    >>> respell("Hun@@", "@@"), respell("d", "@@")
    ('Hun', 'd</w>')
    """
    return row.removesuffix(joiner) if row.endswith(joiner) and row != joiner else row + end


class Codes:
    """subword-nmt's have a version line. fastBPE's have none, and a count after each merge."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = [line.strip(" ") for line in read_lines(path)]
        while lines and not lines[-1]:
            lines.pop()
        self._counted = mostly(r"[^ ]+ [^ ]+ \d+", lines[:100])
        if not self._counted and (not lines or lines[0].split() != _HEADER.split()):
            raise MtvocabError(
                f"{path}:1: {quote(''.join(lines[:1]))} starts neither a SentencePiece model nor "
                f"codes of fastBPE or of subword-nmt's {_HEADER!r}. Older codes end words "
                "differently and cannot be reproduced; a vocabulary file without them gives an "
                "approximate tokenizer."
            )
        first = 0 if self._counted else 1
        merges = (self._merge(line, n) for n, line in enumerate(lines[first:], first + 1))
        self.merges = list(dict.fromkeys(merges))

    @property
    def owner(self) -> str:
        return "fastBPE" if self._counted else "subword-nmt"

    def _merge(self, line: str, number: int) -> Merge:
        match line.split(" "):
            case [left, right] if not self._counted:
                return left, right
            case [left, right, count] if self._counted and left and right and count.isdigit():
                return left, right
        shape = "two symbols and a count" if self._counted else "two symbols"
        raise MtvocabError(
            f"{self.path}:{number}: {quote(line)} is not {shape} with a space between them. "
            f"Restore the codes file as {self.owner} wrote it."
        )

    def alphabet(self) -> list[str]:
        """The characters of the merges as rows, each inside a word and at its end."""
        chars = {char for pair in self.merges for char in "".join(pair).removesuffix(WORD_END)}
        return [char + joiner for char in sorted(chars) for joiner in (JOINER, "")]

    def backend(
        self, rows: Sequence[str], others: Collection[str] = (), joiner: str = JOINER
    ) -> Tokenizer:
        """IDs from 4 on are `rows`, then the pieces that they lack.

        `others` are rows that need not come from these codes.
        """
        merges = without_special_merges(self.merges, (), self.path)
        expected = [respell(row, joiner) for row in rows if row not in others]
        require_fit(expected, set(pieces_in(merges)), self.path)
        tokens = numbered((respell(row, joiner) for row in rows), pieces_in(merges))
        settings = TextSettings(word_marker="suffix", unicode_form="none")
        return build_backend(settings, tokens, merges)

    def measure(self, backend: Tokenizer) -> str | None:
        """The caveat, if the owner is installed and `backend` is not its equal."""
        module = "fastBPE" if self._counted else "subword_nmt"
        if importlib.util.find_spec(module) is None:
            log.info(f"{self.path}: not measured against {self.owner}, which is not installed")
            return None
        if not self.merges:  # the owners cannot read such a file
            return None
        segment = self._fastbpe() if self._counted else self._subword_nmt()
        ids = backend.get_vocab()

        def theirs(lines: list[str]) -> list[list[int]]:
            rows = (line.split() for line in segment(lines))
            return [[ids.get(respell(piece, JOINER), UNK_ID) for piece in row] for row in rows]

        return measure(backend, self.path, self.owner, theirs, avoid=[JOINER])

    def _subword_nmt(self) -> Segment:
        text = "\n".join([_HEADER, *map(" ".join, self.merges)])
        bpe = importlib.import_module("subword_nmt.apply_bpe").BPE(io.StringIO(text))
        return lambda lines: [bpe.segment(line) for line in lines]

    def _fastbpe(self) -> Segment:
        # It aborts the process on a file that makes a piece twice, so it gets a clean copy.
        rows: dict[str, str] = {}
        for left, right in self.merges:
            rows.setdefault(left + right, f"{left} {right} 1\n")
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "codes")).write_bytes("".join(rows.values()).encode())
            return importlib.import_module("fastBPE").fastBPE(str(copy)).apply
