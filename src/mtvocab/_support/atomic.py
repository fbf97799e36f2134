"""Writing output so that a failed or interrupted run leaves what was there before."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from mtvocab.errors import MtvocabError


@contextlib.contextmanager
def _workspace(destination: Path) -> Iterator[Path]:
    """A scratch folder on the file system of `destination`, so that renaming is atomic."""
    try:
        nearest = next(path for path in (destination, *destination.parents) if path.is_dir())
        with tempfile.TemporaryDirectory(prefix=".mtvocab-", dir=nearest) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise MtvocabError(
            f"{destination}: cannot be written ({error.strerror or error}). Choose another path."
        ) from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes the file `path` if the block ends without an error."""
    _refuse_folder(path)
    path = path.resolve()
    with _workspace(path) as scratch:
        yield scratch / path.name
        path.parent.mkdir(parents=True, exist_ok=True)
        (scratch / path.name).replace(path)


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_files(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Write all of `files` into `folder` or none, and touch nothing else. `None` removes a file."""
    if folder.exists() and not folder.is_dir():
        raise MtvocabError(f"{folder}: is a file, but a folder is needed. Choose another path.")
    for name in files:
        _refuse_folder(folder / name)
    with _workspace(folder) as scratch:
        new, old = scratch / "new", scratch / "old"
        for name, content in files.items():
            if content is not None:
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).write_bytes(content)
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            new.rename(folder)
            return
        for name in files:
            if (folder / name).exists():
                (old / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(folder / name, old / name)
        try:
            _move_in(new, folder, files)
        except BaseException:
            _move_in(old, folder, files)
            raise


def _move_in(source: Path, folder: Path, names: Mapping[str, object]) -> None:
    for name in names:
        if (source / name).exists():
            (folder / name).parent.mkdir(exist_ok=True)
            (source / name).replace(folder / name)
        elif (folder / name).exists():
            (folder / name).unlink()


def _refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise MtvocabError(f"{path}: is a folder, and saving never replaces one. Move it away.")
