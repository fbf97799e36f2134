"""Defines the errors and warnings that a user's input can cause, and helps to word them."""

import contextlib
import difflib
import inspect
import itertools
import json
import traceback
import warnings
from collections.abc import Iterable, Iterator

_CALL_US_FOR_THE_USER = ("transformers", "datasets", "contextlib")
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
    stack = traceback.walk_stack(inspect.currentframe())
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in stack]
    outermost = max(level for level, name in enumerate(packages, 1) if name == __package__)
    between = itertools.takewhile(_CALL_US_FOR_THE_USER.__contains__, packages[outermost:])
    warnings.warn(message, MtvocabWarning, stacklevel=outermost + len(list(between)) + 1)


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


def who_takes_any_tokenizer() -> str:
    """Return the sentences that tell the owner of somebody else's tokenizer what works with it."""
    return worded(
        command="encode, decode, stats, report, compare, verify, extend and shrink take it as it "
        "is. `mtvocab import` converts it, which changes its IDs.",
        python="analyze_corpus, compare, verify, extend_tokenizer, shrink_tokenizer and "
        "adapt_model take it as it is. import_tokenizer converts it, which changes its IDs.",
    )


def damaged(path: object, reason: object, remedy: str = "Copy or save it again.") -> MtvocabError:
    """Return the error for a file that is of the right kind, but cannot be read."""
    return MtvocabError(f"{path}: damaged: {reason}. {remedy}")
