"""Checks the parallel files that an exported config names, and finds the tag of each."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from mtvocab._support.files import refuse_cr_line_ends, require_file, text_size
from mtvocab._support.protection import refuse_input
from mtvocab.core.backend import tags_of
from mtvocab.core.pipeline import tag_for
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.corpus.lines import read_blocks, read_lines
from mtvocab.errors import MtvocabError, UsageError, quote, worded
from mtvocab.toolkits.manifest import MANIFEST

# "fr=train.de,train.fr" as a flag; (source, target) or (source, target, language) in Python.
CorpusSpec = str | tuple[Path, Path] | tuple[Path, Path, str]

VALIDATION_FILES = {"src": "valid.src", "tgt": "valid.tgt"}

_NO_TAG = "none"  # as a language
_FLAG_VALUE = re.compile(r"(?:(?P<language>[^=,/]+)=)?(?P<src>[^,]+),(?P<tgt>[^,]+)")


@dataclass(frozen=True)
class ParallelFiles:
    """Names one corpus: two aligned files, and the tag of the target's language."""

    src: Path
    tgt: Path
    tag: int | None  # the ID that goes in front of each source


def parallel_files(spec: CorpusSpec, data: TokenizerData, *, copied: bool) -> ParallelFiles:
    """Return the corpus that `spec` names, or refuse files that EOLE would misread.

    A corpus without a language or tags of its own has the tokenizer's `tgt_lang`. With `copied`,
    EOLE gets a copy of the text, so the files may be compressed.
    """
    src, tgt, language = _parse_spec(spec)
    for path in (src, tgt):
        require_file(path)
        if not path.is_file():
            raise MtvocabError(
                f"{path}: is a pipe, which can be read only once. Save it as a file."
            )
        if not copied and text_size(path) is None:
            raise MtvocabError(f"{path}: EOLE reads only plain text. Decompress it first.")
        if not copied:
            refuse_cr_line_ends(path)
    sizes = [sum(map(len, read_blocks(path))) for path in (src, tgt)]
    if sizes[0] != sizes[1]:
        raise MtvocabError(
            f"{src} has {sizes[0]:,} lines and {tgt} has {sizes[1]:,}, and EOLE would pair them up "
            "all the same. Give files that are aligned line by line."
        )
    backend = data.source.backend
    tags = tuple(tags_of(backend).values())
    if language is None and tags and not next(read_lines(src), "").startswith(tags):
        language = data.tgt_lang
        if language is None:
            named = worded(command=f"LANGUAGE={src},{tgt}", python="(source, target, language)")
            raise UsageError(
                f"{src}: starts with none of the tokenizer's tags, {quote(tags)}. Name the target "
                f"language, as in {named}, or give the language {_NO_TAG!r} to add no tag."
            )
    tag = None if language is None or language == _NO_TAG else tag_for(backend, language)
    return ParallelFiles(src, tgt, tag)


def validation_files(
    corpora: Sequence[ParallelFiles], backend: Tokenizer, folder: Path
) -> dict[str, bytes]:
    """Return the files for `folder` that hold all validation text, with the tags typed in.

    EOLE takes only one such corpus. And it would save that corpus's prefix with the model, which
    then puts it in front of every sentence that it translates, into whichever language.
    """
    for path in (folder / name for name in VALIDATION_FILES.values()):
        refuse_input(path)
        if path.exists() and not (folder / MANIFEST).exists():  # people use these names too
            raise MtvocabError(
                f"{path}: is not from an earlier export, and the copy of the validation text "
                "would replace it. Nothing was written. Export to another folder."
            )
    sources, targets = [], []
    for corpus in corpora:
        tag = "" if corpus.tag is None else f"{backend.id_to_token(corpus.tag)} "
        sources += [f"{tag}{line}\n" for line in read_lines(corpus.src)]
        targets += [f"{line}\n" for line in read_lines(corpus.tgt)]
    return {
        VALIDATION_FILES["src"]: "".join(sources).encode(),
        VALIDATION_FILES["tgt"]: "".join(targets).encode(),
    }


def _parse_spec(spec: CorpusSpec) -> tuple[Path, Path, str | None]:
    """Return the source file, the target file and the target's language, if that is given."""
    names: Sequence[str | os.PathLike[str]]
    if not isinstance(spec, str):
        names, language = spec[:2], spec[2] if len(spec) == 3 else None
    elif found := _FLAG_VALUE.fullmatch(spec):
        names, language = found.group("src", "tgt"), found["language"]
    else:
        shape = worded(
            command="SOURCE,TARGET, or with the target's language, as in fr=train.de,train.fr",
            python="a list of (source, target) or (source, target, language)",
        )
        raise UsageError(f"{quote(spec)} is no corpus. Give {shape}.")
    src, tgt = (Path(name).expanduser() for name in names)
    return src, tgt, language
