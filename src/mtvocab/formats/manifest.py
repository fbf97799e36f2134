"""Writes and checks the list that an export keeps of its own files.

Files are renamed into place one by one. If the process is killed in between, the folder holds
parts of two exports, which a toolkit would read without complaint. The digests tell.
"""

import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mtvocab._support.files import read_bytes, read_json
from mtvocab._support.output import write_files
from mtvocab._support.protection import reading_own_output
from mtvocab.errors import MtvocabError, damaged

MANIFEST = "mtvocab-export.json"


class Manifest(BaseModel, defer_build=True):
    """Lists the files of an export with their digests."""

    toolkit: str
    sha256: dict[str, str]  # by file name


def write_export(
    folder: Path, toolkit: str, files: Mapping[str, bytes | None], editable: Collection[str] = ()
) -> None:
    """Write `files` and their manifest, which leaves out those that are the user's to edit.

    What an earlier export to this toolkit left is removed, unless it has been changed since. A
    folder with another toolkit's export is refused, since the two may share the name of a file.
    """
    digests = {
        name: hashlib.sha256(content).hexdigest()
        for name, content in files.items()
        if content is not None and name not in editable
    }
    manifest = Manifest(toolkit=toolkit, sha256=digests).model_dump_json(indent=2) + "\n"
    leftovers = dict.fromkeys(_left_by(toolkit, folder))
    write_files(folder, {**leftovers, **files, MANIFEST: manifest.encode()})


def read_manifest(folder: Path) -> Manifest | None:
    """Return the manifest of the export in `folder`, or `None` if it holds no export."""
    path = folder / MANIFEST
    if not path.is_file():
        return None
    try:
        return Manifest.model_validate(read_json(path))
    except ValidationError:
        raise damaged(path, "it is no list of an export's files", "Export again.") from None


def exported_files(folder: Path, toolkit: str) -> list[Path]:
    """Return the files of an export to `toolkit`, the source's first, if the folder holds one."""
    manifest = read_manifest(folder)
    names = manifest.sha256 if manifest and manifest.toolkit == toolkit else {}
    return [folder / name for name in sorted(names)]


def mixed_files(folder: Path) -> list[str]:
    """Return the files that are missing, or not those of the export that wrote the manifest."""
    manifest = read_manifest(folder)
    listed = manifest.sha256 if manifest else {}
    return [name for name, digest in listed.items() if _digest(folder / name) != digest]


@reading_own_output()
def _left_by(toolkit: str, folder: Path) -> list[str]:
    try:
        manifest = read_manifest(folder)
    except ValueError:  # exporting again is the remedy for a damaged manifest
        return []
    if not manifest:
        return []
    if manifest.toolkit != toolkit:
        raise MtvocabError(
            f"{folder}: holds an export for {manifest.toolkit}, which one for {toolkit} would "
            "damage. Export to another folder."
        )
    here = (path for path in folder.iterdir() if path.name in manifest.sha256)
    return [path.name for path in here if _digest(path) == manifest.sha256[path.name]]


def _digest(path: Path) -> str | None:
    return hashlib.sha256(read_bytes(path)).hexdigest() if path.is_file() else None
