"""Finds the text in a table: which columns hold which languages, and under which header, if any.

A column is a number from 1, a name, or a language however it is spelled: `de`, `deu` or `German`.
"""

import functools
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mtvocab.errors import MtvocabError, UsageError, option, quote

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


_HEADER_WITHIN = 20  # rows
_ROWS_BELOW = 5  # that a possible header is compared with
_WORD = re.compile(r"[A-Za-zÀ-ÿ][\w-]{0,30}")


class Row(NamedTuple):
    """Holds one of the first rows of a file that are not blank."""

    line: int
    fields: list[str]  # stripped, and not all empty

    @property
    def filled(self) -> int:
        """Count the fields, without the empty ones at the end."""
        return max(number for number, field in enumerate(self.fields, 1) if field)

    def at(self, indices: Sequence[int]) -> list[str]:
        """Return the fields at `indices`, with an empty one where the row is too short."""
        return [self.fields[index] if index < len(self.fields) else "" for index in indices]


@dataclass(frozen=True)
class Layout:
    """Says what a row of text looks like, and which of its fields to take."""

    indices: list[int]  # of the chosen fields
    width: int  # a row has this many fields,
    min_width: int  # or this many and any number of empty ones
    header: Row | None = None  # the text starts below it
    by_number: bool = False  # whether the user gave the fields' numbers


def find_header(rows: Sequence[Row], columns: Sequence[str]) -> Row | None:
    """Return the row that names the columns, if one does. A title can stand above it."""
    if names := [column for column in columns if not is_number(column)]:
        return next((row for row in rows[:_HEADER_WITHIN] if not _missing(names, row)), None)
    # Numbers that cannot be positions are names, as 0 and 1 are under the `0,1` that pandas writes.
    for row in rows[:1]:
        if set(columns) <= set(row.fields) and not are_positions(columns, len(row.fields)):
            return row
    return None


def find_layout(
    rows: Sequence[Row], columns: Sequence[str], name: str, *, header: bool | None, pairs: bool
) -> Layout:
    """Decide the layout from the first `rows`. `header` is whether there is one, if the user said.

    A file of `pairs` needs no header: its two fields are then the source and the target.
    """
    if header is not False and (names := find_header(rows, columns)):
        layout = _layout_by_name(names, columns, name)
    elif all(map(is_number, columns)):
        usual = min(statistics.multimode(len(row.fields) for row in rows))
        if not are_positions(columns, usual):  # a title is no example of a row
            usual = max(statistics.multimode(len(row.fields) for row in rows))
        example = next(row for row in rows if len(row.fields) == usual)
        indices = [index_of(column, example.fields, f"{name}:{example.line}") for column in columns]
        min_width = max(min(statistics.multimode(row.filled for row in rows)), max(indices) + 1)
        layout = Layout(indices, usual, min_width, _unasked(rows, indices, name, header), True)
    elif pairs and list(columns) == list(PAIR.values()):
        layout = Layout([0, 1], len(PAIR), len(PAIR), _unasked(rows, [0, 1], name, header))
    else:
        raise _no_header(rows, columns, name)

    if (top := layout.header) and not header:
        refuse_two_readings(columns, top.fields, f"{name}:{top.line}")
        for row in rows[: rows.index(top)]:
            if all(row.at(layout.indices)) and row.filled >= min(top.filled, 2):
                raise MtvocabError(
                    f"{name}:{row.line}: {quote(row.fields)} stands above the header "
                    f"{quote(top.fields)} of line {top.line}. Pass {option('header')} to leave out "
                    f"what is above it, or {option('header', False)} to read every row by position."
                )
    return layout


def _missing(columns: Sequence[str], row: Row) -> list[str]:
    """Return the names among `columns` that the row does not have."""
    return [c for c in columns if not is_number(c) and not matching(c, row.fields, columns)]


def _layout_by_name(header: Row, columns: Sequence[str], name: str) -> Layout:
    """Return the layout under a header that names the columns, of which some may be numbers."""
    place, indices = f"{name}:{header.line}", []
    by_position = are_positions(columns, len(header.fields))
    for column in columns:
        found = (
            [] if by_position and is_number(column) else matching(column, header.fields, columns)
        )
        if len(found) > 1:
            raise MtvocabError(
                f"{place}: the header must name the column {column!r} once, but has "
                f"{quote(found)}. Give the whole name, or choose columns by number."
            )
        indices += [
            header.fields.index(found[0]) if found else index_of(column, header.fields, place)
        ]
    return Layout(indices, len(header.fields), max(header.filled, max(indices) + 1), header)


def _no_header(rows: Sequence[Row], columns: Sequence[str], name: str) -> MtvocabError:
    """Return the error for a header that is not found. It shows the row that comes nearest."""
    row = min(rows[:_HEADER_WITHIN], key=lambda row: len(_missing(columns, row)))
    numbers = option("columns", {column: number for number, column in enumerate(columns, 1)})
    remedy = f"Choose columns by their names in the header, or by number from 1, as in {numbers}."
    if len(row.fields) == 1:
        remedy += f" If commas or semicolons part them, pass {option('format', 'csv')}."
    missing = (_missing(columns, row) or columns)[0]
    return MtvocabError(
        f"{name}:{row.line}: the header {quote(row.fields, 200)} has no column {missing!r}. "
        + remedy
    )


def _unasked(rows: Sequence[Row], indices: list[int], name: str, header: bool | None) -> Row | None:
    """Return the header of a file whose columns are chosen by position, if it has one.

    A row of labels, such as `eng` and `deu`, is one. So is a first row that counts from 0 or 1.
    Other single words above sentences can be a header or text, and the user must say which.
    """
    if header is False:
        return None

    def are_labels(row: Row) -> bool:
        return len(set(row.at(indices))) == len(set(indices)) and all(
            map(is_label, row.at(indices))
        )

    def are_words(row: Row) -> bool:
        return all(_WORD.fullmatch(field) for field in row.fields if field)

    first = next((row for row in rows if row.filled > max(indices)), rows[0])  # below any title
    labelled = next(filter(are_labels, rows[:_HEADER_WITHIN]), None)
    if header or _are_numbered_names(first.fields):
        return labelled if labelled and header else first
    candidate = labelled or first
    others = [r for r in rows[rows.index(first) :] if r is not candidate and not are_labels(r)]
    among_words = any(map(are_words, others[:_ROWS_BELOW]))
    if labelled and not among_words:
        return labelled
    if labelled is first:  # above a list of words, it is a header unless they look like it too
        sizes = set(map(len, first.at(indices)))
        if not any(len(f) in sizes and is_label(f) for row in others for f in row.at(indices)):
            return first
    if labelled is first or (are_words(first) and others and not among_words):
        raise MtvocabError(
            f"{name}:{first.line}: {quote(first.fields)} can be a header, or text. Pass "
            f"{option('header')} to leave it out, or {option('header', False)} to read it."
        )
    top = rows[0]
    if top is not first and len(top.fields) > max(indices) and "".join(top.fields)[-1].isalnum():
        raise MtvocabError(
            f"{name}:{top.line}: {quote(top.fields)} can be a title, or half of a pair. Remove "
            f"it, or pass {option('header', False)} to read it."
        )
    return None


def _are_numbered_names(fields: Sequence[str]) -> bool:
    """Tell whether a row names its columns by counting them, as pandas' header does.

    >>> [_are_numbered_names(row) for row in (["", "0", "1"], ["id", "1", "2"], ["1", "Hund", "2"])]
    [True, True, False]
    """
    names = [field for field in fields if field]
    counted = names[1:] if names[0].isalpha() else names
    return len(counted) > 1 and any(
        counted == [str(start + n) for n in range(len(counted))] for start in (0, 1)
    )
