"""Says which columns of a table hold which languages. A column is a name, or a number from 1."""

import re
from collections.abc import Iterable, Mapping, Sequence

from mtvocab.errors import UsageError, option, quote

Columns = Mapping[str, str]  # language to column
GivenColumns = Sequence[str | int] | Mapping[str, str | int]  # as a caller may write them

PAIR: Columns = {"src": "src", "tgt": "tgt"}  # what is asked for when the user says nothing

# How many fields a message lists, and how many characters of each.
_SHOWN_FIELDS = 9
_SHOWN_CHARACTERS = 30


class TwoReadings(UsageError):
    """Reports a doubt about the columns, which leaving out a row cannot settle."""


def is_number(column: str) -> bool:
    return re.fullmatch("[0-9]{1,9}", column) is not None


def are_positions(columns: Iterable[str], width: int) -> bool:
    """Tell whether the numbers among `columns` can count from 1 in a table of `width` columns.

    If they cannot, they can only be names.

    >>> are_positions(["de", "2"], 2), are_positions(["0", "1"], 2)
    (True, False)
    """
    return all(1 <= int(column) <= width for column in columns if is_number(column))


def refuse_two_readings(columns: Sequence[str], names: Sequence[str], place: str) -> None:
    """Refuse numbers that choose some columns as positions, and others as the `names` of those."""
    numbers = list(filter(is_number, columns))
    if not (are_positions(numbers, len(names)) and set(numbers) <= set(names)):
        return
    by_position = [names[int(number) - 1] for number in numbers]
    if by_position != numbers:
        by_name = [names.index(number) + 1 for number in numbers]
        raise TwoReadings(
            f"{place}: the columns are named with numbers ({numbered_fields(names)}), so "
            f"{', '.join(numbers)} can be read in two ways. To count from 1 and get those named "
            f"{by_position}, pass {option('header')}. To get those named {numbers}, pass that "
            f"with the numbers {', '.join(map(str, by_name))}."
        )


def as_columns(given: GivenColumns) -> Columns:
    """Map each language to its column. A name is its own language; two numbers are the two sides.

    >>> as_columns(["de", "en"]), as_columns([2, 4]), as_columns({"de": 2})
    ({'de': 'de', 'en': 'en'}, {'src': '2', 'tgt': '4'}, {'de': '2'})
    """
    if isinstance(given, Mapping):
        return {str(language): str(column) for language, column in given.items()}
    names = [str(given)] if isinstance(given, str | int) else list(map(str, given))
    if len(names) == 2 and all(map(is_number, names)):
        return dict(zip(PAIR, names, strict=True))
    return {name: name for name in names}


def column_place(table: str, column: str) -> str:
    """Return what a message calls one column of a table."""
    return f"{table}, column {column!r}"


def index_of(number: str, fields: Sequence[str], place: str) -> int:
    """Return the index in `fields` of the column with this number, which must exist."""
    if not 1 <= int(number) <= len(fields):
        raise UsageError(
            f"{place}: there is no column {number}. Columns count from 1, and there are "
            f"{len(fields)}: {numbered_fields(fields)}."
        )
    return int(number) - 1


def numbered_fields(fields: Sequence[str]) -> str:
    """List the first fields of a row with their numbers, for a message.

    >>> numbered_fields(["Hi.", "Hallo."])
    "1 is 'Hi.', 2 is 'Hallo.'"
    """
    shown = enumerate(fields[:_SHOWN_FIELDS], 1)
    return ", ".join(f"{number} is {quote(field, _SHOWN_CHARACTERS)}" for number, field in shown)
