"""SentencePiece: one model file holds the subwords and their IDs."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import Field

from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, UsageError, option
from mtvocab.formats.agreement import Encode, Limit
from mtvocab.formats.listing import Listing
from mtvocab.formats.measuring import Reference, with_reference
from mtvocab.formats.probes import word_of
from mtvocab.formats.sentencepiece.limits import sentencepiece_limits
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sentencepiece.subword_model import subword_model
from mtvocab.formats.sentencepiece.writing import Piece
from mtvocab.formats.sniffing import is_sentencepiece_model
from mtvocab.formats.token_lists import is_language_tag
from mtvocab.specials import SPECIAL_TOKENS, WORD_START
from mtvocab.toolkits.interface import Exporter, Importer, Verifier
from mtvocab.toolkits.manifest import by_stem, exported_files, write_export
from mtvocab.toolkits.verify.findings import (
    Cause,
    Cutter,
    Findings,
    changed_since_export,
    tag_notes,
)
from mtvocab.toolkits.verify.scores import with_scores_checked
from mtvocab.toolkits.verify.sides import Side, in_their_spelling

_ID_SETTINGS = ("pad_id", "unk_id", "bos_id", "eos_id")  # in the order of our specials


class SentencePieceExporter(Exporter):
    """Writes a model of exactly our tokens."""

    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        write_export(folder, "sentencepiece", model_files(data, "SentencePiece", ".model"))
        return folder

    def remarks(self, data: TokenizerData) -> list[str]:
        return [*_how_to_frame(data), *fusing_notes(data, "SentencePiece")]

    def next_step(self, written: Path) -> str:
        files = exported_files(written, "sentencepiece")
        return f"Give SentencePiece {' and '.join(map(str, files))}"


class SentencePieceImporter(Importer):
    """Imports a BPE or unigram model, with its own IDs as `original_ids`."""

    file_kind = "a SentencePiece model"

    tgt_model: Path | None = Field(None, description="a separate target model")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_sentencepiece_model(path) or bool(exported_files(path, "sentencepiece"))

    def convert(self, path: Path) -> TokenizerData:
        files = _models_in(path)
        if self.tgt_model and len(files) > 1:
            given = option("tgt_model", str(self.tgt_model))
            raise UsageError(f"{path}: holds a target model already. Leave out {given}.")
        source, *target = map(import_model, [*files, self.tgt_model] if self.tgt_model else files)
        return TokenizerData(source, target[0] if target else None)


class SentencePieceVerifier(Verifier):
    """Verifies a model, or an export's folder, by running SentencePiece on it."""

    def check(self, findings: Findings, path: Path) -> str:
        files = _models_in(path)
        for role, name in findings.roles(shared=len(files) == 1).items():
            file = files[0 if role == "src" else -1]
            check_model(findings, findings.data.of(role), name, file, range(len(SPECIAL_TOKENS)))
        findings.notes += _how_to_frame(findings.data)
        return "an export for SentencePiece" if path.is_dir() else SentencePieceImporter.file_kind


def _how_to_frame(data: TokenizerData) -> list[str]:
    """Say what SentencePiece's caller has to do to frame a source as `data` does."""
    options = {"eos": "add_eos=True", "bos_eos": "add_bos=True and add_eos=True"}
    notes = tag_notes(data, "SentencePiece")
    if needed := options.get(data.framing.source):
        notes += [f"SentencePiece adds no special tokens by itself: encode sources with {needed}."]
    return notes


def model_files(data: TokenizerData, toolkit: str, suffix: str) -> dict[str, bytes]:
    """Return checked models of exactly our tokens, by file name."""
    return {
        stem + suffix: subword_model(vocabulary, toolkit, fillers=False).proto
        for stem, vocabulary in by_stem(data).items()
    }


def fusing_notes(data: TokenizerData, toolkit: str) -> list[str]:
    """Say what the toolkit makes of unknown characters, unless bytes spell them all."""
    if all(side.backend.model.byte_fallback for side in data.vocabularies().values()):
        return []
    return [
        f"{toolkit} gives one <unk> for a run of unknown characters, where the tokenizer gives "
        "one for each. With byte fallback, no character is unknown."
    ]


def import_model(path: Path) -> Vocabulary:
    """Import a model alone, with its own IDs as `original_ids`."""
    model = SentencePieceModel.open(path)
    specials = model.special_ids()
    rows = {piece: id_ for id_, piece in enumerate(model.pieces) if id_ not in specials}
    tags = {piece.lstrip(WORD_START): rows[piece] for piece in _tag_pieces(model) if piece in rows}
    listing = Listing(path, SentencePieceImporter.file_kind, rows, specials, tags=tags)
    vocabulary = listing.around(model.backend(list(rows)))
    limits = [*_limits(model, vocabulary), model.ties(vocabulary.backend)]
    if tags:
        limits.append(
            Limit(
                "a language tag typed in the text",
                "SentencePiece leaves a control symbol to its caller",
                lambda line: any(tag in line for tag in tags),
            )
        )
    return with_reference(vocabulary, Reference(path, model.owner, model.processor.encode, limits))


def _tag_pieces(model: SentencePieceModel) -> list[str]:
    """Return the pieces that become language tags: control symbols, and those after a marker."""
    unmarked = tag_like_symbols(model)
    pieces = [*model.scores_of(Piece.CONTROL), *model.scores_of(Piece.USER_DEFINED)]
    return [
        piece
        for piece in pieces
        if is_language_tag(piece.lstrip(WORD_START), bare_too=True) and piece not in unmarked
    ]


def tag_like_symbols(model: SentencePieceModel) -> list[str]:
    """Return the symbols that are spelled like language tags, but stay symbols.

    SentencePiece cuts `<2de> a` into `▁ <2de> ▁a`. As a tag, it would lose the first of those IDs.
    """
    symbols = model.scores_of(Piece.USER_DEFINED)
    return [symbol for symbol in symbols if is_language_tag(symbol, bare_too=True)]


def check_model(
    findings: Findings,
    ours: Vocabulary,
    name: str,
    path: Path,
    roles: Collection[int],
    *,
    older_library: bool = False,
) -> None:
    """Compare one side with a model that numbers its own pieces.

    `roles` are our IDs of the specials that the toolkit asks the model for. `older_library` says
    that the toolkit runs an older SentencePiece, which still gives the characters marked as unused.
    """
    model = SentencePieceModel.open(path)
    ids = {piece: id_ for id_, piece in enumerate(model.pieces)}
    specials = list(SPECIAL_TOKENS)
    for role, id_ in enumerate(model.special_ids()):
        if id_ is not None and (role in roles or specials[role] not in ids):
            specials[role] = model.pieces[id_]
        elif role in roles and specials[role] in ids:
            what = f"{specials[role]} is no special token there."
            cause = f"SentencePiece gives -1 for {_ID_SETTINGS[role]}."
            findings.differ(what, [Cause(str(path), cause, "Export again.")])
    side = Side(name, ours, in_their_spelling(ours, ids, specials), ids)
    findings.compare_tokens(side, str(path), changed_since_export(path))
    if older_library and any(len(piece) == 1 for piece in model.scores_of(Piece.UNUSED)):
        why = f"{path} has unused characters, on which the versions of SentencePiece disagree."
        findings.leave_out(f"how {name} text is cut", why)
    else:
        findings.compare_cuts(side, sentencepiece_cutter(model, side, model.processor.encode))


def sentencepiece_cutter(model: SentencePieceModel, side: Side, encode: Encode) -> Cutter:
    """Describe the other side's way to its IDs, `encode`, in which `model` cuts the text."""
    general = Cause(
        str(model.path), "it has other merges, or normalises otherwise.", "Export again."
    )
    cause = next(changed_since_export(model.path), general)
    only_theirs = set(model.pieces).difference(side.ours)
    probes = sorted(word for word in map(word_of, only_theirs) if len(word) > 1)
    limits = _limits(model, side.vocabulary)
    cutter = Cutter(model.owner, encode, True, cause.for_any_line, limits, probes)
    return with_scores_checked(cutter, model, side)


def _limits(model: SentencePieceModel, ours: Vocabulary) -> list[Limit]:
    """Return the kinds of text on which `model` cannot agree with our vocabulary."""
    we_fuse = getattr(ours.backend.model, "fuse_unk", True)  # a unigram model always does
    only_they_fuse = not (we_fuse or model.proto.trainer_spec.byte_fallback)
    return sentencepiece_limits(ours.backend, fuses_unknowns=only_they_fuse)


def _models_in(path: Path) -> list[Path]:
    """Return the model that `path` is, or the source's and the target's in an export's folder."""
    if files := exported_files(path, "sentencepiece") if path.is_dir() else [path]:
        return files
    raise MtvocabError(f"{path}: is a folder. Name the model file in it.")
