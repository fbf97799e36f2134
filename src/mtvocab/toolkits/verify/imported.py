"""Verifying a file through its import, whose `original_ids` are that file's own IDs."""

import warnings
from collections.abc import Callable
from pathlib import Path

from mtvocab.core.backend import tokens_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, MtvocabWarning
from mtvocab.formats.agreement import encoder
from mtvocab.toolkits.verify.findings import Cause, Cutter, Findings
from mtvocab.toolkits.verify.sides import Side, in_their_spelling


def verify_imported(
    findings: Findings,
    path: Path,
    toolkit: str,
    convert: Callable[[Path], TokenizerData],
    cutter: Cutter | None = None,
) -> str:
    """Compare with what `convert`, the import from `toolkit`, makes of `path`.

    Without a `cutter` that runs the toolkit's own code, the import cuts the text too, and the
    answer says so. Return what the path was read as.
    """
    if not findings.check_export_is_whole(path):
        return "an export"
    # The import's warnings are about a tokenizer that the user never gets.
    with warnings.catch_warnings(action="ignore", category=MtvocabWarning):
        imported = convert(path)
    cause = Cause(str(path), "it has other merges, or normalises otherwise.", "Export again.")
    for role, name in findings.roles(imported.separate_target is None).items():
        theirs = imported.of(role)
        side = _side(name, findings.data.of(role), theirs, path)
        findings.compare_tokens(side, str(path))
        if theirs.note and not cutter:
            findings.leave_out(f"how {name} text is cut", theirs.note)
        else:
            encode = encoder(theirs.backend, theirs.original_ids)
            findings.compare_cuts(
                side, cutter or Cutter(toolkit, encode, False, cause.for_any_line)
            )
    return f"read as {toolkit}'s"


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
