"""Anything that `import` reads: the import's `original_ids` are that thing's own IDs."""

import warnings
from pathlib import Path

import sentencepiece

from mtvocab._support.files import read_bytes
from mtvocab.core.backend import tokens_of
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import MtvocabError, MtvocabWarning, quote
from mtvocab.formats.sniffing import is_sentencepiece_model
from mtvocab.toolkits import TOOLKITS
from mtvocab.toolkits.exchange import identify, read_tokenizer
from mtvocab.toolkits.manifest import exported_files, mixed_files
from mtvocab.toolkits.verify.verifier import Cause, Side, Verifier, encoder, in_their_spelling


def verify_imported(verifier: Verifier, path: Path) -> str:
    """Returns what `path` was read as."""
    if is_mixed(verifier, path):
        return "an export"
    # An import warns of what it assumes or cannot reproduce.
    with warnings.catch_warnings(record=True, action="always", category=MtvocabWarning) as caught:
        other = read_tokenizer(path)
    caveats = tuple(filter(None, (other.source.note, other.target.note)))  # `_compare` gives them
    messages = [str(warning.message) for warning in caught or ()]
    verifier.notes += [message for message in messages if not message.endswith(caveats)]
    models = _sentencepiece_models(path)
    for role, name in verifier.roles(other.separate_target is None).items():
        model = models[0 if role == "src" else -1] if models else None
        _compare(verifier, path, name, verifier.data.of(role), other.of(role), model)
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


def _sentencepiece_models(path: Path) -> list[Path]:
    """The source's and the target's, where they alone give the IDs."""
    if path.is_dir():
        return exported_files(path, "sentencepiece") or exported_files(path, "marian")
    return [path] if is_sentencepiece_model(path) else []


def _compare(
    verifier: Verifier,
    path: Path,
    name: str,
    ours: Vocabulary,
    other: Vocabulary,
    model: Path | None,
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
    cause = Cause(str(path), "it has other merges, or normalises otherwise.", "Export again.")
    if not other.note:
        verifier.compare_cutting(side, encoder(other.backend, other.original_ids), lambda _: cause)
    elif model and not ours.note:  # the import is not exact, so ask SentencePiece itself
        processor = sentencepiece.SentencePieceProcessor(model_proto=read_bytes(model))
        verifier.compare_cutting(side, processor.encode, lambda _: cause, fuses_unknowns=True)
    else:
        verifier.unchecked.append(f"how {name} text is cut. {other.note}")
