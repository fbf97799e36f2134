"""Writes all output, so that a failed run leaves what was there, and no model loses its tokenizer.

Files are written aside and then renamed into place. Before that, `protection` is asked whether a
file may be replaced, and `harm_to_model` whether the folder holds weights that need the old files.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import socket
import stat
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from mtvocab._support import protection
from mtvocab._support.protection import is_claimed
from mtvocab.errors import MtvocabError, warn, worded

Content = bytes | Path | None  # the bytes, a file that holds them, or nothing

_SCRATCH = ".mtvocab-scratch-"
_BACKUP = ".mtvocab-backup-"
# In a scratch folder: the file that its run holds locked, and one with the name of that machine.
_LOCK, _HOST = "lock", "host"


def claim_output(path: Path, *, folder: bool | None, overwrite: bool) -> None:
    """Raise now what writing to `path` would raise after the work.

    `folder` says whether a folder or a file is to be written, if that is known. Without
    `overwrite`, the output must be absent or an empty folder, now and when it is written.
    """
    is_folder = folder or (folder is None and os.path.isdir(path))  # noqa: PTH112 - never raises
    (_require_folder if is_folder else _require_file)(path)
    protection.refuse_input(path)
    with scratch_folder(path):
        pass
    if not overwrite and (_entries(path) if path.is_dir() else path.exists()):
        raise MtvocabError(f"{path}: already exists. Pass --overwrite, or choose another path.")
    protection.note_claim(path, overwrite=overwrite)


@contextlib.contextmanager
def scratch_folder(destination: Path) -> Iterator[Path]:
    """Yield an empty, hidden folder on the file system of `destination`, and remove it afterwards.

    It lies inside `destination` if that is a folder. `write_files` moves files out of it without
    copying them. An `OSError` in the block, as from a full disk, becomes an `MtvocabError`.
    """
    try:
        real = protection.real_path(destination)
        nearest = _nearest_folder(real)
        _clear_abandoned_scratch(nearest, is_output=nearest == real)
        with (
            tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=nearest) as scratch,
            _lock(Path(scratch, _LOCK)),
        ):
            Path(scratch, _HOST).write_text(socket.gethostname())
            (work := Path(scratch, "work")).mkdir()
            yield work
    except OSError as error:
        raise _unwritable(destination, error) from error


def _clear_abandoned_scratch(folder: Path, *, is_output: bool) -> None:
    """Remove the scratch folders that killed runs have left in `folder`. One can hold a model.

    Only a lock of this machine shows for sure that a run is over. Any other is left, and named if
    it lies inside the output.
    """
    for scratch in folder.glob(f"{_SCRATCH}*/"):
        with contextlib.suppress(OSError):  # it is in use, has just gone, or is another user's
            host = scratch / _HOST
            if host.exists() and host.read_text() == socket.gethostname():
                _lock(scratch / _LOCK).acquire(blocking=False).lock.release()
                shutil.rmtree(scratch)
            elif is_output and any(path.is_dir() for path in scratch.iterdir()):
                warn(f"{scratch}: is another run's. Unless that still goes on, delete this folder.")


@contextlib.contextmanager
def taking_turns(path: Path) -> Iterator[None]:
    """Wait until no other run is writing to the folder `path`. Blocks can be nested."""
    with contextlib.ExitStack() as held:
        try:
            while True:
                lock = held.enter_context(_lock(file := _turn_file(path), is_singleton=True))
                if lock.lock_counter == 1:
                    held.callback(_remove_lock, file)
                if file == _turn_file(path):  # else another run has made the folder meanwhile
                    break
        except OSError as error:
            raise _unwritable(path, error) from error
        yield


def _turn_file(path: Path) -> Path:
    """Return the file whose lock is the turn to write to `path`: in it, or else in a parent."""
    real = protection.real_path(path)
    key = hashlib.sha256(os.fsencode(real.name)).hexdigest()[:16]
    return _nearest_folder(real) / f"{_SCRATCH}{key}.lock"


def _remove_lock(file: Path) -> None:
    """Remove a lock that is still held. Whoever waits for it notices, and makes a new one."""
    with contextlib.suppress(OSError):  # Windows removes it on release instead
        file.unlink()


def _nearest_folder(real: Path) -> Path:
    return next(path for path in (real, *real.parents) if path.is_dir())


def _lock(path: Path, *, is_singleton: bool = False) -> Any:
    from filelock import FileLock  # here, because a command that writes nothing would wait for it

    return FileLock(path, is_singleton=is_singleton)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes the file `path` if the block ends without an error."""
    _require_file(path)
    real = protection.real_path(path)  # a link stays, and what it leads to is replaced
    with scratch_folder(path) as scratch:
        yield (new := scratch / real.name)
        protection.refuse_input(path)
        _refuse_harm(harm_to_model(real.parent, {real.name: new}))
        _keep_mode(real, new)
        real.parent.mkdir(parents=True, exist_ok=True)
        if protection.must_be_new(path):
            try:
                real.touch(exist_ok=False)
            except FileExistsError:
                raise _written_meanwhile(path) from None
        new.replace(real)
        protection.note_written(path)


def write_file(path: Path, content: bytes) -> None:
    """Write one file, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_files(folder: Path, files: Mapping[str, Content], *, spare_model: bool = True) -> None:
    """Write all of `files` into `folder` or none, and touch nothing else.

    `None` removes a file. A `Path` is never read into memory: it is moved if it lies in a
    `scratch_folder`, and copied otherwise. Files that would give a model in `folder` other IDs
    are refused, or without `spare_model` written with a warning.
    """
    _require_folder(folder)
    for name in files:
        _require_file(folder / name)
        protection.refuse_input(folder / name)
    with taking_turns(folder), scratch_folder(folder) as scratch:
        new = scratch / "new"
        new.mkdir()
        staged = {name: _stage(content, new / name) for name, content in files.items()}
        harm = harm_to_model(folder, staged)
        if spare_model:
            _refuse_harm(harm)
        elif harm:
            warn(f"{harm} That is in order if you save the new tokenizer's model there too.")
        if folder.exists():
            _swap_in(staged, folder, scratch)
        else:
            real = protection.real_path(folder)
            real.parent.mkdir(parents=True, exist_ok=True)
            new.rename(real)  # which fails if another run has filled the folder by now
        protection.note_written(folder)


def backup_advice(folder: Path) -> str:
    """Return a sentence that names the backup of a save that was killed, or "" if there is none."""
    backups = sorted(folder.glob(f"{_BACKUP}*/"), key=lambda path: path.stat().st_mtime)
    if not backups:
        return ""
    return (
        f"A save to this folder was cut short. The files that it was replacing are in "
        f"{backups[0]}: copy them back, or save again, and then delete that folder."
    )


def _stage(content: Content, path: Path) -> Path | None:
    """Put `content` at `path`, and return that path; `None` if there is no content."""
    if content is None:
        return None
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif any(parent.name.startswith(_SCRATCH) for parent in content.parents):
        shutil.move(content, path)
    else:
        shutil.copyfile(content, path)
    return path


def _swap_in(staged: Mapping[str, Path | None], folder: Path, scratch: Path) -> None:
    """Rename staged files into an existing folder, and put the old ones back if that fails.

    The backup outlives this call only if the process is killed, or putting them back fails too.
    """
    # The backup is made before the folder is looked at, so that two racing runs see each other.
    backup = Path(tempfile.mkdtemp(prefix=_BACKUP, dir=folder))
    existing = [name for name in staged if os.path.lexists(folder / name)]
    added: list[str] = []
    try:
        _refuse_if_written_meanwhile(folder, existing, backup)
        for name in existing:
            _keep_mode(folder / name, staged[name])
            _keep(folder / name, backup / name)
        added = [name for name, file in staged.items() if file and name not in existing]
        for name, file in staged.items():
            if file:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                file.replace(folder / name)
            elif name in existing:
                (folder / name).unlink(missing_ok=True)
    except BaseException:
        for name in existing:
            if os.path.lexists(backup / name):
                (backup / name).replace(folder / name)
        for name in added:
            if (folder / name).exists():
                (folder / name).unlink()
        backup.rename(scratch / "old")
        raise
    backup.rename(scratch / "old")  # in one step, so that half a backup is never left


def _refuse_harm(harm: str | None) -> None:
    if harm:
        remedy = worded(
            command="carry the model along with --with-model",
            python="carry the model over with adapt_model and save both with save_pretrained",
        )
        raise MtvocabError(f"{harm} Nothing was written. Choose another folder, or {remedy}.")


def _keep_mode(old: Path, new: Path | None) -> None:
    """Give `new` the permissions of the file that it is to replace, so that it stays as private."""
    if new and old.exists():
        with contextlib.suppress(PermissionError):  # as on a file system that has none
            shutil.copymode(old, new)


def _keep(file: Path, backup: Path) -> None:
    """Keep `file` as `backup` without copying it. A hard link also leaves it in its place."""
    backup.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(file, backup, follow_symlinks=False)
    except OSError:  # FAT and most mounted buckets have no hard links
        file.rename(backup)


def _refuse_if_written_meanwhile(folder: Path, existing: Collection[str], backup: Path) -> None:
    if protection.must_be_new(folder) and _entries(folder) != [backup.name]:
        raise _written_meanwhile(folder)
    for name in existing:
        if protection.must_be_new(folder / name):
            raise _written_meanwhile(folder / name)


def _entries(folder: Path) -> list[str]:
    """List the names in a folder, but for scratch folders and locks, which are nobody's output."""
    return [path.name for path in folder.iterdir() if not path.name.startswith(_SCRATCH)]


def _mode(path: Path) -> int | None:
    """Return the file mode of what is at `path`, or `None` if nothing is."""
    try:
        return path.stat().st_mode
    except FileNotFoundError:
        pass
    except OSError as error:
        raise _unwritable(path, error) from None
    if (real := protection.real_path(path)).exists():  # as with absent/../train.de
        raise MtvocabError(
            f"{path}: leads through a folder that does not exist, to {real}, which does. "
            "Check the path."
        )
    return None


def _require_folder(path: Path) -> None:
    if (mode := _mode(path)) and not stat.S_ISDIR(mode):
        raise MtvocabError(f"{path}: is a file, but a folder is needed. Choose another path.")


def _require_file(path: Path) -> None:
    if (mode := _mode(path)) is None or stat.S_ISREG(mode):
        return
    if stat.S_ISDIR(mode):
        raise MtvocabError(
            f"{path}: is a folder, but a file is to be written there. Move the folder away, or "
            "choose another path."
        )
    raise MtvocabError(
        f"{path}: is a pipe, a socket or a device, and saving never replaces one. "
        "Name a regular file."
    )


def _written_meanwhile(path: Path) -> MtvocabError:
    return MtvocabError(
        f"{path}: already exists: something else wrote it while this command ran, so nothing was "
        "saved. Run it again with another path, or with --overwrite."
    )


def _unwritable(path: Path, error: OSError) -> MtvocabError:
    return MtvocabError(
        f"{path}: cannot be written ({error.strerror or error}). Choose another path."
    )


# As Hugging Face and EOLE, CTranslate2, fairseq and OpenNMT, Marian, and others name them.
_WEIGHTS = re.compile(
    r".+\.safetensors|(pytorch_|adapter_)?model.*\.bin|(checkpoint|model|.+_step_).*\.pt"
    r"|model.*\.npz|.*model.*\.(h5|msgpack|onnx|gguf)"
)
_TOKEN_LIST = re.compile(r".+\.vocab|dict\..*txt|.*vocab.*\.(txt|ya?ml)")
_COUNT_OR_ID = re.compile(rb"\s+\d+\s*$")  # at the end of a row of a token list
_TOKENIZER = "tokenizer.json"  # `transformers` prefers it to whatever else a folder holds
_OTHER_TOKENIZERS = ("vocab.*", "*.model", "*.spm", "*_vocabulary.*")


def holds_a_model(folder: Path) -> bool:
    """Say whether a folder has a model's weights, or its config: the Hub sends only that."""
    has_weights = any(_WEIGHTS.fullmatch(path.name) for path in folder.glob("*"))
    return has_weights or "model_type" in json_object_in(folder / "config.json")


def harm_to_model(folder: Path, new_files: Mapping[str, Path | None]) -> str | None:
    """Say how `new_files`, by their names, would harm a model that stays in `folder`.

    Weights do not say which token each row belongs to, so a model beside the wrong vocabulary loads
    without complaint. Only the order of the tokens and their framing are read, and roughly: the old
    file and the new one are read alike, and then compared.
    """
    staying = sorted({path.name for path in folder.glob("*")} - new_files.keys())
    weights = list(filter(_WEIGHTS.fullmatch, staying))
    for name, new in new_files.items() if weights else ():
        if _is_another_tokenizer(folder, name, new):
            return (
                f"{folder}: holds a model ({weights[0]}), and the new {name} does not give the IDs "
                "that were saved with it. With other IDs, a model writes nonsense."
            )
    return None


def _is_another_tokenizer(folder: Path, name: str, new_file: Path | None) -> bool:
    """Say whether writing `new_file` as `name`, or removing `name`, may change a text's IDs."""
    old_file = folder / name
    # In Python, a model is often saved just before its tokenizer. A command has saved no model.
    by_command = is_claimed(folder) or is_claimed(old_file)
    if Path(name).name == _TOKENIZER and new_file and not old_file.exists():
        if (folder / _TOKENIZER).exists():  # the target gets a vocabulary of its own
            old_file = folder / _TOKENIZER
        elif "mtvocab" in json_object_in(folder / "tokenizer_config.json"):
            return False  # the stock class has saved ours, and its own files are compared
        else:
            return by_command or any(any(folder.glob(pattern)) for pattern in _OTHER_TOKENIZERS)
    if not (old := _tokens_in(old_file)):
        return False
    new, config = _tokens_in(new_file), json_object_in(folder / "config.json")
    rows = {config.get("vocab_size"), config.get("decoder_vocab_size")}
    if not by_command and len(old) != len(new) and len(new) in rows and len(old) not in rows:
        return False
    return new != old or _framing_in(new_file) != _framing_in(old_file)


def _framing_in(file: Path | None) -> list[str]:
    """Return the special tokens that a `tokenizer.json` puts around a text."""
    spec = json_object_in(file) if file and file.name == _TOKENIZER else {}
    parts = (spec.get("post_processor") or {}).get("single", [])
    return [part["SpecialToken"]["id"] for part in parts if "SpecialToken" in part]


def _tokens_in(file: Path | None) -> list[Any]:
    """Return the tokens of a vocabulary file in the order of their IDs; none for another file."""
    if file is None or not file.is_file():
        return []
    if file.suffix in (".model", ".spm"):
        return _pieces_in(file)
    if _TOKEN_LIST.fullmatch(file.name):
        return [_COUNT_OR_ID.sub(b"", row) for row in file.read_bytes().splitlines()]
    if file.suffix.lower() != ".json":
        return []
    try:
        content = json_object_in(file)
        ids = content if file.name.endswith("vocab.json") else content["model"]["vocab"]
        if isinstance(ids, list):  # a unigram model lists its pieces with their scores
            ids = {piece: id_ for id_, (piece, _) in enumerate(ids)}
        ids = ids | {token["content"]: token["id"] for token in content.get("added_tokens", [])}
        return sorted(ids, key=ids.__getitem__)
    except (KeyError, TypeError, ValueError):
        return []


def _pieces_in(file: Path) -> list[str]:
    from sentencepiece import SentencePieceProcessor

    try:
        model = SentencePieceProcessor(model_proto=file.read_bytes())
    except RuntimeError:
        return []
    return [model.id_to_piece(id_) for id_ in range(model.get_piece_size())]


def json_object_in(file: Path) -> dict[str, Any]:
    """Return the object in a JSON file; empty if there is none, for that must not stop a save."""
    try:
        content = json.loads(file.read_bytes()) if file.is_file() else None
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
