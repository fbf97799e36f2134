"""Verifying a file through its import, whose `original_ids` are that file's own IDs."""

import warnings
from collections.abc import Callable
from pathlib import Path

import sentencepiece

from mtvocab._support.files import read_bytes
from mtvocab.core.backend import tokens_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, MtvocabWarning
from mtvocab.formats.agreement import encoder
from mtvocab.formats.sentencepiece.limits import sentencepiece_limits
from mtvocab.formats.sniffing import is_sentencepiece_model
from mtvocab.toolkits.manifest import exported_files
from mtvocab.toolkits.verify.findings import Cause, Cutter, Findings
from mtvocab.toolkits.verify.sides import Side, in_their_spelling


def verify_imported(
    findings: Findings, path: Path, toolkit: str, convert: Callable[[Path], TokenizerData]
) -> str:
    """Compare with what `convert`, the import from `toolkit`, makes of `path`.

    Return what the path was read as.
    """
    if not findings.check_export_is_whole(path):
        return "an export"
    # The import's warnings are about a tokenizer that the user never gets.
    with warnings.catch_warnings(action="ignore", category=MtvocabWarning):
        imported = convert(path)
    models = _sentencepiece_models(path)
    for role, name in findings.roles(imported.separate_target is None).items():
        ours, theirs = findings.data.of(role), imported.of(role)
        side = _side(name, ours, theirs, path)
        findings.compare_tokens(side, str(path))
        cause = Cause(str(path), "it has other merges, or normalises otherwise.", "Export again.")
        if models:
            model = models[0 if role == "src" else -1]
            findings.compare_cuts(side, _sentencepiece_cutter(model, ours, cause))
        elif theirs.note:
            findings.leave_out(f"how {name} text is cut", theirs.note)
        else:
            encode = encoder(theirs.backend, theirs.original_ids)
            limits = sentencepiece_limits(ours.backend, fuses_unknowns=False)
            findings.compare_cuts(side, Cutter(toolkit, encode, False, _always(cause), limits))
    return f"read as {toolkit}'s"


def _always(cause: Cause) -> Callable[[str], Cause]:
    return lambda line: cause


def _sentencepiece_models(path: Path) -> list[Path]:
    """Return the source's and the target's model, where they alone give the IDs."""
    if path.is_dir():
        return exported_files(path, "sentencepiece") or exported_files(path, "marian")
    return [path] if is_sentencepiece_model(path) else []


def _sentencepiece_cutter(model: Path, ours: Vocabulary, cause: Cause) -> Cutter:
    processor = sentencepiece.SentencePieceProcessor(model_proto=read_bytes(model))
    limits = sentencepiece_limits(ours.backend, fuses_unknowns=True)
    return Cutter("SentencePiece", processor.encode, True, _always(cause), limits)


def _side(name: str, ours: Vocabulary, imported: Vocabulary, path: Path) -> Side:
    if not imported.original_ids:
        raise MtvocabError(
            f"{path}: lists merges, but gives no IDs to compare. Verify the vocabulary, or the "
            "config that names both."
        )
    by_id: dict[int, str] = {}
    for id_, token in zip(imported.original_ids, tokens_of(imported.backend), strict=True):
        by_id.setdefault(id_, token)  # the pieces that an import appends share the ID of `<unk>`
    ids = {token: id_ for id_, token in sorted(by_id.items())}
    return Side(name, ours, in_their_spelling(ours, ids), ids)
