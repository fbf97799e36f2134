"""Dispatch, and the ways in which a command ends."""

import argparse
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from typing import NoReturn

import pyarrow as pa

import mtvocab
from mtvocab._support.progress import announce
from mtvocab.cli.command import Command
from mtvocab.cli.encode import Decode, Encode
from mtvocab.cli.stats import Report, Stats
from mtvocab.cli.sweep import Sweep
from mtvocab.cli.toolkits import Check, Export, Import
from mtvocab.cli.train import Count, Train
from mtvocab.errors import MtvocabError, MtvocabWarning, UsageError

COMMANDS: dict[str, type[Command]] = {
    command.__name__.lower(): command
    for command in (Train, Encode, Decode, Stats, Export, Import, Check, Count, Sweep, Report)
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0, or 1 for bad data, or 2 for bad usage."""
    parser = argparse.ArgumentParser(
        prog="mtvocab",
        description="One BPE vocabulary, with the same IDs in Hugging Face and EOLE.",
    )
    parser.add_argument("--version", action="version", version=f"mtvocab {mtvocab.__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "commands:\n" + "\n".join(f"  {n:8}{c.__doc__}" for n, c in COMMANDS.items())
    chosen = parser.parse_args(arguments)

    command = COMMANDS[chosen.command]
    parser = argparse.ArgumentParser(
        prog=f"mtvocab {chosen.command}", description=command.__doc__, allow_abbrev=False
    )
    command.declare(parser)
    flags = vars(parser.parse_intermixed_args(chosen.rest))
    with warnings.catch_warnings(action="always", category=MtvocabWarning):
        warnings.showwarning = lambda message, *_, **__: announce(f"warning: {message}")
        try:
            command.from_arguments(flags).run()
        except MtvocabError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2 if isinstance(error, UsageError) else 1
    return 0


class _NoPandas(MetaPathFinder):
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _start_quickly() -> None:
    # Arrow's first array imports pandas, which takes a third of a second. If that fails, Arrow
    # tries again only when it needs pandas.
    sys.meta_path.insert(0, finder := _NoPandas())
    pa.array([])
    sys.meta_path.remove(finder)
    gc.freeze()  # the collector need not walk what the imports made


def run() -> NoReturn:
    """The process around `main`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up too
    _start_quickly()
    try:
        status = main()
        sys.stdout.flush()
        sys.exit(status)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        status = 130
    except BrokenPipeError:
        status = 141
    except OSError as error:  # a full disk, mostly
        print(f"error: {error}", file=sys.stderr)
        status = 1
    gc.collect()  # removes counts that were spilled to disk
    os._exit(status)  # without waiting for the trainer's thread, or flushing a dead pipe
