"""Finds the command and runs it, and turns each way in which it can end into an exit status."""

import argparse
import contextlib
import ctypes
import gc
import importlib
import io
import os
import platform
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from pathlib import Path
from typing import NoReturn

import pyarrow as pa

import mtvocab
from mtvocab._support.progress import announce
from mtvocab._support.protection import protecting_inputs
from mtvocab.cli.command import Command
from mtvocab.errors import MtvocabError, MtvocabWarning, UsageError, on_command_line

# The module of each command, which is imported only if that runs. The class has the command's name.
COMMANDS = {
    "train": "train",
    "count": "train",
    "encode": "encode",
    "decode": "encode",
    "extend": "editing",
    "shrink": "editing",
    "stats": "measuring",
    "report": "measuring",
    "sweep": "measuring",
    "compare": "measuring",
    "export": "toolkits",
    "import": "toolkits",
    "check": "toolkits",
    "verify": "toolkits",
}

_FAILED, _BAD_USAGE = 1, 2
_INTERRUPTED, _BROKEN_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # a vocabulary is that many, and none of them is garbage
_MMAP_THRESHOLD, _MAPPED_FROM_BYTES = -3, 4 << 20  # a setting of glibc's allocator, and its value

_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def command_named(name: str) -> type[Command]:
    """Import and return the class of a command."""
    return getattr(importlib.import_module(f"mtvocab.cli.{COMMANDS[name]}"), name.capitalize())


class _MainParser(argparse.ArgumentParser):
    """Lists the commands in its help. Only then are their modules imported."""

    def format_help(self) -> str:
        rows = "".join(f"  {name:9}{command_named(name).__doc__}\n" for name in COMMANDS)
        return f"{super().format_help()}\ncommands:\n{rows}"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Return 0, or 1 for bad data, or 2 for bad usage."""
    parser: argparse.ArgumentParser = _MainParser(
        prog="mtvocab",
        description="One BPE vocabulary, with the same IDs in every toolkit.",
    )
    parser.add_argument("--version", action="version", version=f"mtvocab {mtvocab.__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    chosen = parser.parse_args(arguments)

    command = command_named(chosen.command)
    parser = argparse.ArgumentParser(
        prog=f"mtvocab {chosen.command}", description=command.__doc__, allow_abbrev=False
    )
    command.declare(parser)
    flags = vars(parser.parse_intermixed_args(chosen.rest))
    with warnings.catch_warnings(action="always", category=MtvocabWarning):
        warnings.showwarning = lambda message, *_, **__: announce(f"warning: {message}")
        try:
            with protecting_inputs(), on_command_line():
                command.from_arguments(flags).run()
        except MtvocabError as error:
            print(f"error: {error}", file=sys.stderr)
            return _BAD_USAGE if isinstance(error, UsageError) else _FAILED
    return 0


class _NoPandas(MetaPathFinder):
    """Makes the import of pandas fail."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _start_quickly() -> None:
    """Tune the process for one short run."""
    # Arrow's first array imports pandas, which takes a third of a second. If that fails, Arrow
    # tries again only when it needs pandas.
    sys.meta_path.insert(0, finder := _NoPandas())
    pa.array([])
    sys.meta_path.remove(finder)
    if sys.argv[1:2] in (["encode"], ["decode"]):
        # Arrow's own allocator holds on to freed blocks, which costs a filter a fifth more memory.
        pa.set_memory_pool(pa.system_memory_pool())
    if platform.libc_ver()[0] == "glibc":
        # Each call of gigatoken asks for 24 MB that it never uses. Mapped, they take no memory.
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, _MAPPED_FROM_BYTES)
    gc.freeze()  # the collector need not walk what the imports made
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def _stop(*_: object) -> NoReturn:
    """Handle a signal like Ctrl-C, so that scratch files are removed."""
    # A closing terminal sends SIGHUP twice, and the second must not cut the cleaning up short.
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt


def run() -> NoReturn:
    """Run `main` as a process of its own: set up its streams and signals, and then exit."""
    # Python sets a stream to None if it was closed, as by `>&-`.
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
    if not sys.stdout:
        sys.exit("error: stdout is closed. To discard the output, redirect it to /dev/null.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as `nohup` leaves SIGHUP
            signal.signal(number, _stop)
    _start_quickly()
    try:
        status = main()
        sys.stdout.flush()
        if not status:
            sys.exit(status)
    except KeyboardInterrupt:
        with contextlib.suppress(OSError):  # after SIGHUP, the terminal is gone
            print("interrupted", file=sys.stderr)
        status = _INTERRUPTED
    except BrokenPipeError:
        status = _BROKEN_PIPE
    except OSError as error:  # a full disk, mostly
        print(f"error: {error}", file=sys.stderr)
        status = _FAILED
    gc.collect()  # removes counts that were spilled to disk
    os._exit(status)  # without waiting for threads that train or read, or flushing a dead pipe
