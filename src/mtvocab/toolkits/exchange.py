"""Exporting and importing by a toolkit's name, and telling whose file a path is."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from mtvocab._support.files import require_file
from mtvocab.core.vocabulary import AnyTokenizer, TokenizerData, data_of
from mtvocab.errors import MtvocabError, UsageError, quote, suggest, warn
from mtvocab.formats.sniffing import refuse_companion
from mtvocab.settings import Options
from mtvocab.toolkits import TOOLKITS
from mtvocab.toolkits.fairseq import could_be_dictionary
from mtvocab.toolkits.interface import Exporter
from mtvocab.toolkits.manifest import MANIFEST, mixed_files

EXPORTERS = {name: kit.exporter for name, kit in TOOLKITS.items() if kit.exporter}
IMPORTERS = {name: kit.importer for name, kit in TOOLKITS.items() if kit.importer}

Place = Callable[[str], str]  # how the user spelled an option, for errors
_Chosen = TypeVar("_Chosen", bound=Options)


def export_tokenizer(
    tokenizer: AnyTokenizer,
    folder: str | os.PathLike[str],
    to: str = "eole",
    model: Any = None,
    **options: Any,
) -> Path:
    """Write the files with which another toolkit gives the IDs of `tokenizer`.

    `to` is `eole`, `sentencepiece`, `marian`, `fairseq` or `ctranslate2`. The last converts
    `model`, a Marian or Bart model or its folder. `options` are the toolkit's own, named as the
    flags of `mtvocab export` are.

    The export checks itself, and writes nothing if an ID would differ. What the toolkit cannot keep
    is named in a warning. Returns the path to give to the toolkit: its config if it has one, and
    else the folder.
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


def exporter_for(toolkit: str, options: Mapping[str, Any], place: Place = str) -> Exporter:
    return _choose(EXPORTERS, "export to", toolkit, options, place)


def read_tokenizer(
    path: Path,
    toolkit: str | None = None,
    options: Mapping[str, Any] | None = None,
    place: Place = str,
) -> TokenizerData:
    """Open any toolkit's file or folder. `original_ids` is always the numbering of what is there.

    Without `toolkit`, the content tells.
    """
    if toolkit is None:
        toolkit = identify(path)
    importer = _choose(IMPORTERS, "import from", toolkit, options or {}, place)
    owner = owner_of(path)
    if owner and owner not in importer.also_reads and not importer.recognises(path):
        raise MtvocabError(
            f"{path}: is {IMPORTERS[owner].file_kind}, not one of {TOOLKITS[toolkit].title}'s "
            "files. Give it to `mtvocab import` or import_tokenizer without naming a format."
        )
    if mixed := mixed_files(path):
        raise MtvocabError(
            f"{path}: {quote(mixed)} are not the files that {MANIFEST} lists: an export was "
            "interrupted, or they were changed. Export again."
        )
    return importer.convert(path)


def identify(path: Path) -> str:
    """The toolkit to read a path as. Any list of words is an EOLE vocabulary."""
    if owner := owner_of(path):
        return owner
    if path.is_dir():
        raise MtvocabError(
            f"{path}: holds no export, no trained EOLE model and no tokenizer.json. "
            "Name the vocabulary file or the subword model in it."
        )
    if could_be_dictionary(path):
        if path.name.startswith("dict."):
            return "fairseq"
        warn(
            f"{path}: is read as an EOLE vocabulary, but could be a fairseq dictionary, whose "
            "specials have other IDs. Name the format: eole or fairseq."
        )
    return "eole"


def owner_of(path: Path) -> str | None:
    """The toolkit that a path certainly belongs to."""
    if not path.is_dir():
        require_file(path)
        refuse_companion(path)
    return next((name for name, importer in IMPORTERS.items() if importer.recognises(path)), None)


def _choose(
    classes: Mapping[str, type[_Chosen]],
    verb: str,
    toolkit: str,
    options: Mapping[str, Any],
    place: Place,
) -> _Chosen:
    if toolkit not in classes:
        raise UsageError(f"There is no {verb} {quote(toolkit)}. {suggest(str(toolkit), classes)}")
    for key in options:
        takers = [name for name, other in classes.items() if key in other.model_fields]
        if toolkit not in takers:
            remedy = (
                f"It is for {' and '.join(takers)}." if takers else _known(classes[toolkit], key)
            )
            raise UsageError(f"{place(key)} is not an option of the {verb} {toolkit}. {remedy}")
    return classes[toolkit].parse(options, place)


def _known(chosen: type[Options], key: str) -> str:
    return suggest(key, chosen.model_fields) if chosen.model_fields else "It has none."
