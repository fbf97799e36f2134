"""Defines the errors and warnings that a user's input can cause, and helps to word them."""

import contextlib
import difflib
import inspect
import json
import os
import traceback
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

_PACKAGE = f"{Path(__file__).parent}{os.sep}"
_is_command_line = False  # not a context variable, because other threads write messages too


class MtvocabError(ValueError):
    """Is raised for bad input. The message gives the place, the value and the way out."""


class UsageError(MtvocabError):
    """Is raised for bad settings, as opposed to bad data."""


class MtvocabWarning(UserWarning):
    """Points out a likely mistake that does not stop the work."""


def warn(message: str) -> None:
    """Give an `MtvocabWarning`, which a program can filter and the command prints.

    It points at the user's own line: the one that led to the outermost call into this package.
    """
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe())]
    ours = [level for level, file in enumerate(files, 1) if file.startswith(_PACKAGE)]
    warnings.warn(message, MtvocabWarning, stacklevel=ours[-1] + 1)


@contextlib.contextmanager
def on_command_line() -> Iterator[None]:
    """Make the messages that are written inside the block name flags, and not keywords."""
    global _is_command_line
    before, _is_command_line = _is_command_line, True
    try:
        yield
    finally:
        _is_command_line = before


def worded(*, command: str, python: str) -> str:
    """Return the wording that the reader can use: that for the command line, or for Python."""
    return command if _is_command_line else python


def option(name: str, value: object = True) -> str:
    """Spell an option with its value as the reader would type it: as a keyword, or as a flag.

    >>> option("format", "csv"), option("header", False)
    ('format="csv"', 'header=False')
    >>> with on_command_line():
    ...     option("format", "csv"), option("header", False), option("columns", {"de": 2, "en": 3})
    ('--format csv', '--no-header', '--columns de=2 en=3')
    """
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return worded(command=f"--{flag}" if value else f"--no-{flag}", python=f"{name}={value}")
    words = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
    typed = " ".join(map(str, words)) if isinstance(words, list) else words
    literal = json.dumps(value, ensure_ascii=False)
    return worded(command=f"--{flag} {typed}", python=f"{name}={literal}")


def quote(value: object, limit: int = 80) -> str:
    r"""Show a value so that invisible characters appear and a long one stays short.

    >>> print(quote("a\u00a0b"), quote("abcdefgh", limit=5))
    'a\xa0b' 'abcd...
    """
    text = repr(value)
    return text if len(text) <= limit else text[:limit] + "..."


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else all of them.

    >>> suggest("vocabsize", ["vocab_size", "exact"])
    "Did you mean 'vocab_size'?"
    """
    known = list(known)
    if nearest := difflib.get_close_matches(name.lower(), known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(map(repr, known))}."


def damaged(path: object, reason: object, remedy: str = "Copy or save it again.") -> MtvocabError:
    """Return the error for a file that is of the right kind, but cannot be read."""
    return MtvocabError(f"{path}: damaged: {reason}. {remedy}")
