"""Exports and imports by a toolkit's name, and tells whose file a path is."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from mtvocab._support.files import refuse_lfs_pointer, require_file
from mtvocab._support.output import backup_advice
from mtvocab._support.protection import protecting_inputs
from mtvocab.core.vocabulary import AnyTokenizer, TokenizerData, data_of
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import MtvocabError, UsageError, option, quote, suggest, warn, worded
from mtvocab.formats.measuring import measured
from mtvocab.formats.sniffing import first_lines, refuse_companion, refuse_non_vocabulary
from mtvocab.settings import Options
from mtvocab.specials import BOS_ID, EOS_ID, UNK_ID
from mtvocab.toolkits import TOOLKITS
from mtvocab.toolkits.eole.vocab_file import specials_in_use
from mtvocab.toolkits.fairseq import could_be_dictionary
from mtvocab.toolkits.given import temporary_copies
from mtvocab.toolkits.interface import Exporter, name_of_option
from mtvocab.toolkits.manifest import MANIFEST, mixed_files

EXPORTERS = {name: kit.exporter for name, kit in TOOLKITS.items() if kit.exporter}
IMPORTERS = {name: kit.importer for name, kit in TOOLKITS.items()}

_Chosen = TypeVar("_Chosen", bound=Options)


@protecting_inputs()
def export_tokenizer(
    tokenizer: AnyTokenizer,
    folder: str | os.PathLike[str],
    to: str = "eole",
    model: Any = None,
    **options: Any,
) -> Path:
    """Write the files with which another toolkit gives our IDs, and return the path to give it.

    That is its config if it has one, and else the folder. The export checks itself, and writes
    nothing if an ID would differ. The notes of `verify` say what the toolkit does in its own way.

    - `tokenizer`: one of our two classes.
    - `folder`: where to write.
    - `to`: `"eole"`, `"sentencepiece"`, `"marian"`, `"fairseq"` or `"ctranslate2"`.
    - `model`: for CTranslate2, the Marian or Bart model to convert, or its folder.
    - `options`: the toolkit's own, named as the flags of `mtvocab export` are.

    >>> from tempfile import TemporaryDirectory
    >>> from sentencepiece import SentencePieceProcessor
    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=267, byte_fallback=True)
    >>> tok.train(["low low lot"], verbose=False)
    >>> with TemporaryDirectory() as folder:
    ...     model = export_tokenizer(tok, folder, to="sentencepiece") / "joint.model"
    ...     SentencePieceProcessor(str(model)).encode_as_pieces("low")
    ['▁lo', 'w']
    """
    exporter = exporter_for(to, options)
    if model is not None and not exporter.converts_model:
        takers = [name for name, other in EXPORTERS.items() if other.converts_model]
        raise UsageError(
            f"An export to {to} holds the vocabulary alone. Leave out model, or export to one of "
            f"{takers}."
        )
    if isinstance(model, str | os.PathLike):
        model = Path(model).expanduser()
    return exporter.export(data_of(tokenizer), Path(folder).expanduser(), model)


def exporter_for(toolkit: str, options: Mapping[str, Any]) -> Exporter:
    """Return the toolkit's exporter with these options, once they are checked."""
    return _choose(EXPORTERS, "export to", toolkit, options)


class Imported(NamedTuple):
    """Holds the result of an import."""

    data: TokenizerData  # its `original_ids` are the numbering of what was given
    toolkit: str  # that it was read as
    remarks: list[str]  # the lines of the command's summary


def read_tokenizer(
    given: Any,
    toolkit: str | None = None,
    options: Mapping[str, Any] | None = None,
    texts: Sequence[Corpus] = (),
) -> Imported:
    """Import a path, a name on the Hub or a tokenizer object, and measure it, on `texts` too.

    Without `toolkit`, the content tells whose it is.
    """
    with temporary_copies() as copies:
        path = copies.path_of(given, hub_too=toolkit in (None, "huggingface"))
        toolkit = identify(path) if toolkit is None else toolkit
        importer = _choose(IMPORTERS, "import from", toolkit, options or {})
        files = {key: copies.file_of(value) for key, value in importer if isinstance(value, Path)}
        _refuse_wrong_files(path, toolkit)
        data = importer.model_copy(update=files).convert(path)
        measure = functools.partial(measured, texts=texts, approximate=importer.approximate)
        source, results = measure(data.source)
        target, more = measure(data.target) if data.separate_target else (None, [])
        data = replace(data, source=source, separate_target=target)
        notes = [side.note for side in data.vocabularies().values() if side.note]
        remarks = [copies.renamed(line) for line in (*results, *more, *notes)]
    _warn_of_unknown_start(data)
    return Imported(data, toolkit, [*dict.fromkeys(remarks), *importer.remarks(path)])


def _refuse_wrong_files(path: Path, toolkit: str) -> None:
    """Refuse another toolkit's file, one that is no vocabulary, and a mixture of two exports."""
    owner, importer = owner_of(path), IMPORTERS[toolkit]
    if not owner:
        refuse_non_vocabulary(path)
    elif owner not in importer.also_reads and not importer.recognises(path):
        raise MtvocabError(
            f"{path}: is {IMPORTERS[owner].file_kind}, not one of {TOOLKITS[toolkit].title}'s "
            "files. Give it to `mtvocab import` or import_tokenizer without naming a format."
        )
    if mixed := mixed_files(path):
        raise MtvocabError(
            f"{path}: {quote(mixed)} are not the files that {MANIFEST} lists: an export was "
            f"interrupted, or they were changed. Export again.{backup_advice(path)}"
        )


def _warn_of_unknown_start(data: TokenizerData) -> None:
    """Warn if `original_ids` would start a decoder from the embedding of unknown text."""
    old_ids = data.target.original_ids
    if old_ids and old_ids[BOS_ID] == old_ids[UNK_ID] != old_ids[EOS_ID]:
        warn(
            "No token is named that a decoder starts from, so original_ids lead <bos> to the "
            f"unknown token. When you reorder a model with them, give row {BOS_ID} what its "
            "decoder started from: zeros for Marian, the row of <pad> for T5."
        )


def identify(path: Path, remedy: str = "") -> str:
    """Return the toolkit to read a path as. A list of words that nobody claims is EOLE's.

    A file that several toolkits would number differently is refused. `remedy` is for a caller
    whose user cannot name the toolkit.
    """
    if owner := owner_of(path):
        return owner
    if path.is_dir():
        raise MtvocabError(
            f"{path}: holds no export, no trained EOLE model and no Hugging Face tokenizer. "
            "Name the vocabulary file or the subword model in it."
        )
    refuse_non_vocabulary(path)
    lines = first_lines(path)
    if could_be_dictionary(path):
        if path.name.startswith("dict."):
            return "fairseq"
        toolkits = ["eole", "fairseq"]
    elif "</s>" in lines and not {*lines} >= {*specials_in_use(lines)}:
        toolkits = ["eole", "marian", "ctranslate2"]  # they add missing specials in other places
    else:
        return "eole"
    choices = (worded(command=f"--from {name}", python=option("format", name)) for name in toolkits)
    raise MtvocabError(
        f"{path}: several toolkits read rows such as {quote(lines[0])}, and give them other IDs. "
        + (remedy or f"Say whose it is: {' or '.join(choices)}.")
    )


def owner_of(path: Path) -> str | None:
    """Return the toolkit that a path certainly belongs to, if there is one."""
    if not path.is_dir():
        require_file(path)
        refuse_lfs_pointer(path)
        refuse_companion(path)
    return next((name for name, importer in IMPORTERS.items() if importer.recognises(path)), None)


def _choose(
    classes: Mapping[str, type[_Chosen]], verb: str, toolkit: str, options: Mapping[str, Any]
) -> _Chosen:
    """Return the toolkit's one of `classes`, given `options`. An error names whose option it is."""
    if toolkit not in classes:
        raise UsageError(f"There is no {verb} {quote(toolkit)}. {suggest(str(toolkit), classes)}")
    for key in options:
        takers = [name for name, other in classes.items() if key in other.model_fields]
        if toolkit in takers:
            continue
        if takers:
            remedy = f"It is for {' and '.join(takers)}."
        elif own := classes[toolkit].model_fields:
            remedy = suggest(key, own)
        else:
            remedy = "It has none."
        name = name_of_option(key)
        raise UsageError(f"{name} is not an option of the {verb} {toolkit}. {remedy}")
    return classes[toolkit].parse(options, name_of_option)
