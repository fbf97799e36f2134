"""Anything that `import` reads: the import's `original_ids` are that thing's own IDs."""

import warnings
from pathlib import Path

from mtvocab.core.backend import tokens_of
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import MtvocabError, MtvocabWarning, quote
from mtvocab.toolkits import TOOLKITS
from mtvocab.toolkits.exchange import identify, read_tokenizer
from mtvocab.toolkits.manifest import mixed_files
from mtvocab.toolkits.verifier import Cause, Side, Verifier, encoder, in_their_spelling


def verify_imported(verifier: Verifier, path: Path) -> str:
    """Returns what `path` was read as."""
    if is_mixed(verifier, path):
        return "an export"
    # An import warns of what it assumes or cannot reproduce.
    with warnings.catch_warnings(record=True, action="always", category=MtvocabWarning) as caught:
        other = read_tokenizer(path)
    verifier.notes += [str(warning.message) for warning in caught or ()]
    for role, name in verifier.roles(other.separate_target is None).items():
        _compare(verifier, path, name, verifier.data.of(role), other.of(role))
    return f"read as {TOOLKITS[identify(path)].title}'s"


def is_mixed(verifier: Verifier, path: Path) -> bool:
    """Whether `path` is an export with files of two runs, or a file that does not belong to one."""
    folder = path if path.is_dir() else path.parent
    mixed = [name for name in mixed_files(folder) if path.is_dir() or name == path.name]
    if mixed:
        cause = "an export was interrupted, or files were replaced or changed since."
        what = f"{quote(mixed, 200)} are not from the same run as the rest of the export."
        verifier.differ(what, [Cause(str(folder), cause, "Export again.")])
    return bool(mixed)


def _compare(
    verifier: Verifier, path: Path, name: str, ours: Vocabulary, other: Vocabulary
) -> None:
    if not other.original_ids:
        raise MtvocabError(
            f"{path}: lists merges, but gives no IDs to compare. Verify the vocabulary, or the "
            "config that names both."
        )
    by_id: dict[int, str] = {}
    for id_, token in zip(other.original_ids, tokens_of(other.backend), strict=True):
        by_id.setdefault(id_, token)  # the pieces that an import appends share the ID of `<unk>`
    ids = {token: id_ for id_, token in sorted(by_id.items())}
    side = Side(name, ours, in_their_spelling(ours, ids), ids)
    verifier.compare_tokens(side, str(path))
    if other.note:
        verifier.unchecked.append(f"how {name} text is cut. {other.note}")
    else:
        cause = Cause(str(path), "it has other merges, or normalises otherwise.", "Export again.")
        verifier.compare_cutting(side, encoder(other.backend, other.original_ids), lambda _: cause)
