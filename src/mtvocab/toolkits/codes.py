"""subword-nmt and fastBPE. Their codes cut words, and leave the IDs to a vocabulary file."""

from pathlib import Path

from mtvocab.core.backend import tokens_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.formats.agreement import Encode, encoder
from mtvocab.formats.measuring import Reference, with_reference
from mtvocab.formats.sniffing import is_codes, is_counted_codes
from mtvocab.formats.subword_nmt import Codes, respell
from mtvocab.specials import UNK_ID
from mtvocab.toolkits.interface import Importer, Verifier
from mtvocab.toolkits.verify.findings import Cause, Cutter, Findings
from mtvocab.toolkits.verify.sides import Side, in_their_spelling

_ALONE = (
    "Codes number nothing, so the IDs are new, and a character that is in no merge becomes <unk>."
    " For a model's IDs, import its vocabulary with these as the model."
)


class SubwordNmtImporter(Importer):
    """Imports codes without a vocabulary: the tokens are those that the merges use or make."""

    file_kind = "a codes file of subword-nmt"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_codes(path)

    def convert(self, path: Path) -> TokenizerData:
        codes = Codes(path)
        backend = codes.backend(codes.alphabet())
        encode = _looking_up(codes, backend.get_vocab()) if codes.runs_itself else None
        reference = Reference(path, codes.owner, encode, codes.limits)
        return TokenizerData(with_reference(Vocabulary(backend, note=_ALONE), reference))


class FastBpeImporter(SubwordNmtImporter):
    """Imports fastBPE's codes, which differ only in their layout."""

    file_kind = "a codes file of fastBPE"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_counted_codes(path)


class CodesVerifier(Verifier):
    """Verifies that codes cut text into our tokens. They have no IDs to compare."""

    def check(self, findings: Findings, path: Path) -> str:
        codes = Codes(path)
        findings.leave_out("the IDs", "codes number nothing. Verify the vocabulary too.")
        cause = Cause(str(path), "it has other merges, or the tokenizer marks words otherwise.")
        for role, name in findings.roles(shared=True).items():
            ours = findings.data.of(role)
            ids = ours.backend.get_vocab()
            side = Side(name, ours, in_their_spelling(ours, ids), ids)
            encode = _looking_up(codes, ids) if codes.runs_itself else _reproducing(codes, ids)
            cutter = Cutter(codes.owner, encode, codes.runs_itself, lambda _: cause, codes.limits)
            findings.compare_cuts(side, cutter)
        return f"a codes file of {codes.owner}"


def _looking_up(codes: Codes, ids: dict[str, int]) -> Encode:
    """Return a function that has the owner cut lines, and gives each piece our ID."""

    def encode(lines: list[str]) -> list[list[int]]:
        rows = codes.cut(lines)
        return [[ids.get(respell(piece, codes.joiner), UNK_ID) for piece in row] for row in rows]

    return encode


def _reproducing(codes: Codes, ids: dict[str, int]) -> Encode:
    """Return a function like `_looking_up`'s, in which `tokenizers` applies the codes."""
    characters = {token[0] for token in ids}
    rows = {char + ending: None for char in characters for ending in (codes.joiner, "")}
    theirs = codes.backend(list(rows), others=rows)
    return encoder(theirs, [ids.get(token, UNK_ID) for token in tokens_of(theirs)])
