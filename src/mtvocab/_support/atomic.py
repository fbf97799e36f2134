"""Writing output so that a failed or interrupted run leaves what was there before."""

import contextlib
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from mtvocab.errors import MtvocabError


@contextlib.contextmanager
def _workspace(destination: Path) -> Iterator[Path]:
    """A scratch folder on the file system of `destination`, so that renaming is atomic."""
    try:
        start = destination if destination.is_dir() else destination.parent
        nearest = next(path for path in (start, *start.parents) if path.exists())
        with tempfile.TemporaryDirectory(prefix=".mtvocab-", dir=nearest) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise _unwritable(destination, error) from error


def check_writable(path: Path, *, folder: bool | None = None) -> None:
    """Raise now what writing would raise later. `folder` says what is to be written, if known."""
    if folder or (folder is None and path.is_dir()):
        _require_folder(path)
    else:
        _require_file(path)
    with _workspace(_followed(path)):
        pass


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes the file `path` if the block ends without an error."""
    _require_file(path)
    path = _followed(path)
    with _workspace(path) as scratch:
        yield scratch / path.name
        path.parent.mkdir(parents=True, exist_ok=True)
        (scratch / path.name).replace(path)


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_files(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Write all of `files` into `folder` or none, and touch nothing else. `None` removes a file."""
    _require_folder(folder)
    for name in files:
        _require_file(folder / name)
    folder = _followed(folder)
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


def _followed(path: Path) -> Path:
    """Where a link leads: the link itself stays."""
    return path.resolve() if path.is_symlink() else path


def _mode(path: Path) -> int | None:
    try:
        return path.stat().st_mode
    except FileNotFoundError:
        return None
    except OSError as error:
        raise _unwritable(path, error) from None


def _require_folder(path: Path) -> None:
    if (mode := _mode(path)) and not stat.S_ISDIR(mode):
        raise MtvocabError(f"{path}: is a file, but a folder is needed. Choose another path.")


def _require_file(path: Path) -> None:
    if (mode := _mode(path)) is None or stat.S_ISREG(mode):
        return
    if stat.S_ISDIR(mode):
        raise MtvocabError(f"{path}: is a folder, and saving never replaces one. Move it away.")
    raise MtvocabError(
        f"{path}: is a pipe, a socket or a device, and saving never replaces one. "
        "Name a regular file."
    )


def _unwritable(path: Path, error: OSError) -> MtvocabError:
    return MtvocabError(
        f"{path}: cannot be written ({error.strerror or error}). Choose another path."
    )
