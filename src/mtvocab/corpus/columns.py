"""Which columns of a table hold which languages. A column is a name, or a number from 1."""

import re
from collections.abc import Mapping, Sequence

from mtvocab.errors import UsageError, quote

Columns = Mapping[str, str]  # language to column
GivenColumns = Sequence[str | int] | Mapping[str, str | int]

PAIR: Columns = {"src": "src", "tgt": "tgt"}  # what is asked for when the user says nothing


def is_number(column: str) -> bool:
    return re.fullmatch("[0-9]{1,9}", column) is not None


def as_columns(given: GivenColumns) -> Columns:
    """A named column is a language of that name, and two numbers are the source and the target.

    >>> as_columns(["de", "en"]), as_columns([2, 4]), as_columns({"de": 2})
    ({'de': 'de', 'en': 'en'}, {'src': '2', 'tgt': '4'}, {'de': '2'})
    """
    if isinstance(given, Mapping):
        return {str(language): str(column) for language, column in given.items()}
    names = [str(given)] if isinstance(given, str | int) else list(map(str, given))
    if len(names) == 2 and all(map(is_number, names)):
        return dict(zip(PAIR, names, strict=True))
    return {name: name for name in names}


def index_of(number: str, fields: Sequence[str], place: str) -> int:
    """Where the column with this number is among `fields`."""
    if not 1 <= int(number) <= len(fields):
        raise UsageError(
            f"{place}: there is no column {number}. Columns count from 1, and there are "
            f"{len(fields)}: {listed(fields)}."
        )
    return int(number) - 1


def listed(fields: Sequence[str]) -> str:
    """
    >>> listed(["Hi.", "Hallo."])
    "1 is 'Hi.', 2 is 'Hallo.'"
    """
    return ", ".join(
        f"{number} is {quote(field, 30)}" for number, field in enumerate(fields[:9], 1)
    )
