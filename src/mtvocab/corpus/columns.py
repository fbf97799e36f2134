"""Says which columns of a table hold which languages.

A column is a number from 1, a name, or a language however it is spelled: `de`, `deu` or `German`.
"""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence

from mtvocab.errors import UsageError, option, quote

Columns = Mapping[str, str]  # language to column
GivenColumns = Sequence[str | int] | Mapping[str, str | int]  # as a caller may write them

PAIR: Columns = {"src": "src", "tgt": "tgt"}  # what is asked for when the user says nothing

# How many fields a message lists, and how many characters of each.
_SHOWN_FIELDS = 9
_SHOWN_CHARACTERS = 30

_SIDES = {"source": "src", "target": "tgt", "trg": "tgt"}

# A language, and then its script or region: `pt-BR`, `zho_Hant`, `English (US)`, but not `de_id`.
_NAME = re.compile(
    r"(?P<language>[^\W\d_]+(?: [^\W\d_]+)*)"
    r"(?P<variant>(?:-\w+|_(?:[A-Z][a-z]{3}|(?!id)[A-Za-z]{2}|\d{3}))*(?: \(.*\))?)"
)
# The words that headers put beside a language, or in place of one.
_HEADER_WORD = re.compile(
    r"(?i)(?<![a-z])(src|tgt|trg|source|target|text|sentence|original|translation|reference)"
    r"([ _-]?\d)?(?![a-z])"
)
_LONGEST_LABEL = 40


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


@functools.cache
def _codes() -> dict[str, str]:
    """Map each code and English name of a language of ISO 639-1 or 639-2 to one of its codes."""
    import iso639  # which takes a tenth of a second, so only a table with a header pays for it

    codes: dict[str, str] = {}
    languages = (each for each in iso639.iter_langs() if each.pt3 and (each.pt1 or each.pt2b))
    for each in sorted(languages, key=lambda each: bool(each.pt1)):  # the better known comes last
        names = [re.split(r",| \(", name)[0].lower() for name in (*each.other_names(), each.name)]
        codes |= dict.fromkeys((name for name in names if len(name) > 3), each.pt3)
        codes |= dict.fromkeys(filter(None, (each.pt1, each.pt2b, each.pt3)), each.pt3)
    return codes


@functools.lru_cache(maxsize=4096)
def subtags(name: str) -> tuple[str, ...]:
    """Split a name into its language, always spelled the same, and its script and region.

    >>> subtags("pt_BR"), subtags("Portuguese"), subtags("Source"), subtags("de_id")
    (('por', 'br'), ('por',), ('src',), ('de_id',))
    """
    if not (found := _NAME.fullmatch(name)):
        return (name.lower(),)
    language = found["language"].lower()
    variant = re.findall(r"[^\W_]+", found["variant"].lower())
    return _SIDES.get(language) or _codes().get(language, language), *variant


def matching(wanted: str, names: Iterable[str], chosen: Iterable[str] = ()) -> list[str]:
    """Return the `names` that `wanted` can mean: itself, or else its other spellings or variants.

    A variant that is among the `chosen` columns too is only for its own column.

    >>> matching("pt", ["eng", "pt-BR"]), matching("pt", ["pt-BR"], chosen=["pt", "pt-BR"])
    (['pt-BR'], [])
    """
    names = list(names)
    for same in (str, str.lower, subtags):
        if found := [name for name in names if same(name) == same(wanted)]:
            return found

    def is_variant(name: str, language: str) -> bool:
        return subtags(name)[: len(subtags(language))] == subtags(language)

    narrower = [other for other in chosen if len(subtags(other)) > len(subtags(wanted))]
    variants = (name for name in names if is_variant(name, wanted))
    return [name for name in variants if not any(is_variant(name, other) for other in narrower)]


def is_label(field: str) -> bool:
    """Tell whether a field is what headers call a column of text.

    >>> all(map(is_label, ["yor", "en-US", "pcm_Latn", "German Text", "Source", "sentence_de"]))
    True
    >>> any(map(is_label, ["Ja", "yes", "Hund", "so-called", ""]))
    False
    """
    if not field or len(field) > _LONGEST_LABEL:
        return False
    rest = _HEADER_WORD.sub("", field).strip(" _-")
    if not rest or re.fullmatch("[a-z]{3}_[A-Z][a-z]{3}", rest):
        return any(map(str.isalpha, field))
    found = _NAME.fullmatch(rest)
    if not found or re.search(r"^[A-Z][a-z]{1,2}\b|-[a-z]{3}", rest):  # as in "Ja", "so-called"
        return False
    return found["language"].lower() in _codes()
