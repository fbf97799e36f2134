"""Defines the errors and warnings that a user's input can cause, and helps to word them."""

import difflib
import warnings
from collections.abc import Iterable


class MtvocabError(ValueError):
    """Is raised for bad input. The message gives the place, the value and the way out."""


class UsageError(MtvocabError):
    """Is raised for bad settings, as opposed to bad data."""


class MtvocabWarning(UserWarning):
    """Points out a likely mistake that does not stop the work."""


def warn(message: str) -> None:
    """Give an `MtvocabWarning`, which a program can filter and the command prints."""
    warnings.warn(message, MtvocabWarning, stacklevel=3)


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
