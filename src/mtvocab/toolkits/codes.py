"""subword-nmt and fastBPE. Their codes cut words, and leave the IDs to a vocabulary file."""

import functools
import importlib.util
import io
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tokenizers import Tokenizer

from mtvocab.core.backend import Merge, tokens_of
from mtvocab.core.pipeline import build_backend
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, option, quote
from mtvocab.formats.agreement import Limit, encoder, looking_up
from mtvocab.formats.token_lists import (
    numbered,
    pieces_in,
    require_own_model,
    with_joiner,
    without_special_merges,
)
from mtvocab.settings import TextSettings
from mtvocab.specials import ASCII_WHITESPACE, UNK_ID, WORD_END
from mtvocab.toolkits.interface import Converted, ImportOptions, Toolkit, first_lines, mostly
from mtvocab.verifying.findings import Cause, Findings, Judge, as_encoder, other_cuts

JOINER = "@@"

_HEADER = "#version: 0.2"
_LINES_THAT_TELL = 100  # whether the merges have counts
# Both programs part words only at a plain space, and normalise nothing.
_SETTINGS = TextSettings(word_marker="suffix", unicode_form="none", keep_unicode_spaces=True)

_Segment = Callable[[list[str]], list[str]]  # lines to lines of pieces, marked with `JOINER`

_ALONE = (
    "Codes number nothing, so the IDs are new, and a character that is in no merge becomes <unk>."
    " For a model's IDs, import its vocabulary with these as the model."
)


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
        """Whether that program is installed. If not, `cut` runs our reproduction of it."""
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

    def _reproduce(self, lines: list[str]) -> list[str]:
        """Apply the merges with `tokenizers`, and mark the pieces as the owner does."""
        rows = [char + ending for char in set("".join(lines)) for ending in (self.joiner, "")]
        backend = self.backend(rows, others=rows)
        pieces = [with_joiner(token, JOINER) for token in tokens_of(backend)]
        return [" ".join(pieces[id_] for id_ in row) for row in encoder(backend)(lines)]

    @functools.cached_property
    def _segment(self) -> _Segment:
        """The owner's own code, loaded with these merges, if it is installed."""
        if not self.runs_itself:
            return self._reproduce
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


def is_codes(path: Path) -> bool:
    """Say whether a file lists merges as subword-nmt does, under a version line or without."""
    lines = first_lines(path)
    if lines and lines[0].startswith("#version:"):
        return True
    return mostly(r"[^ \t]+ (?!\d+$)[^ \t]+", lines) and any(WORD_END in line for line in lines)


def _is_counted_codes(path: Path) -> bool:
    """Say whether a file lists merges, each with its count, as fastBPE writes them."""
    return mostly(r"[^ \t]+ (?!= )[^ \t]+ \d+ *", first_lines(path))  # not `layers = 6`


def _judge(codes: Codes, ids: Mapping[str, int], cause: Cause) -> Judge:
    """Return the codes as a judge that gives each piece the ID which our token has in `ids`."""

    def tokens(lines: list[str]) -> list[list[str]]:
        return [[respell(piece, codes.joiner) for piece in row] for row in codes.cut(lines)]

    theirs = as_encoder(codes.owner, ids, looking_up(tokens, ids, UNK_ID))
    return Judge(theirs, cause, codes.limits, codes.runs_itself)


def convert(path: Path, options: ImportOptions) -> Converted:
    """Import codes without a vocabulary: the tokens are those that the merges use or make."""
    codes = Codes(path)
    backend = codes.backend(codes.alphabet())
    judge = _judge(codes, backend.get_vocab(), other_cuts(path))
    return Converted.of([(Vocabulary(backend, note=_ALONE), judge)])


def verify(findings: Findings, path: Path) -> str:
    """Check that codes cut text into our tokens. They have no IDs to compare."""
    findings.require_ours()
    codes = Codes(path)
    findings.leave_out("the IDs", "codes number nothing. Verify the vocabulary too.")
    cause = Cause(str(path), "it has other merges, or the tokenizer marks words otherwise.")
    for role, name in findings.roles(shared=True).items():
        ids = findings.here.of(role).ids
        findings.compare_cuts(findings.side(role, name, ids), _judge(codes, ids, cause))
    return f"a codes file of {codes.owner}"


SUBWORD_NMT = Toolkit(
    title="subword-nmt",
    file_kind="a codes file of subword-nmt",
    owns=is_codes,
    convert=convert,
    verify=verify,
)
FASTBPE = replace(
    SUBWORD_NMT, title="fastBPE", file_kind="a codes file of fastBPE", owns=_is_counted_codes
)
