"""Remembers what a command reads and where it will write, so that its output destroys no input.

A command, or a function that both reads and writes, runs inside `protecting_inputs`. `files` then
reports each file that is opened, and `output` asks before it replaces one. Files are known by
device and inode, so it does not matter how a path is spelled. Outside such a block, nothing is
remembered and nothing is refused.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from mtvocab.errors import MtvocabError

_FileId = tuple[int, int]  # device and inode


@dataclass
class _Run:
    """Records the files that one command has read, and the outputs that it will write."""

    inputs: dict[_FileId, str] = field(default_factory=dict)  # each with the name it was given as
    claims: dict[Path, bool] = field(default_factory=dict)  # may this output replace what exists?


_current: ContextVar[_Run | None] = ContextVar("run", default=None)


@contextlib.contextmanager
def protecting_inputs() -> Iterator[None]:
    """Refuse, within the block, to replace a file that was read in it. It is also a decorator."""
    token = _current.set(_run())
    try:
        yield
    finally:
        _current.reset(token)


@contextlib.contextmanager
def reading_own_output() -> Iterator[None]:
    """Do not count what is read within the block as input. It is also a decorator."""
    token = _current.set(None)
    try:
        yield
    finally:
        _current.reset(token)


def protect(*paths: Path) -> None:
    """Note that these files are input. `-` stands for the file behind stdin, if there is one."""
    for path in paths:
        is_stdin = str(path) == "-"
        with contextlib.suppress(OSError, ValueError):  # no such file, or a stdin without one
            file_id = _file_id(sys.stdin.fileno() if is_stdin else path)
            _run().inputs.setdefault(file_id, "stdin" if is_stdin else str(path))


def allow_replacing(*paths: Path) -> None:
    """Let these files be replaced, though they were read: they are our own earlier output."""
    for path in paths:
        with contextlib.suppress(OSError):
            _run().inputs.pop(_file_id(path), None)


def refuse_input(path: Path) -> None:
    """Raise if `path`, which is about to be replaced or removed, is one of the inputs."""
    try:
        name = _run().inputs.get(_file_id(path))
    except OSError:
        return
    if name:
        spelled = "" if name == str(path) else f" (as {name})"
        raise MtvocabError(
            f"{path}: is read as input{spelled}, and the output would replace it. Nothing was "
            "written. Choose another path for the output."
        )


def note_claim(path: Path, *, overwrite: bool) -> None:
    """Note that a command will write to `path`, and whether it may replace what is there then."""
    _run().claims[real_path(path)] = overwrite


def note_written(path: Path) -> None:
    """Note that what is at `path` is now this command's own, so that it can write there again."""
    if must_be_new(path):
        note_claim(path, overwrite=True)


def is_claimed(path: Path) -> bool:
    """Say whether a command, as opposed to a call from Python, chose `path` as its output."""
    return real_path(path) in _run().claims


def must_be_new(path: Path) -> bool:
    """Say whether `path` was claimed without permission to overwrite."""
    return _run().claims.get(real_path(path)) is False


def real_path(path: Path) -> Path:
    """Resolve links and `..`. Unlike `Path.resolve`, this does not raise for a circle of links."""
    return Path(os.path.realpath(path))


def _run() -> _Run:
    return _current.get() or _Run()


def _file_id(file: Path | int) -> _FileId:
    status = os.stat(file)  # noqa: PTH116 - it also takes a descriptor
    return status.st_dev, status.st_ino
