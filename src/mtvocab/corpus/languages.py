"""Finds a language among the names of columns, however they spell it: `de`, `deu` or `German`."""

import functools
import re
from collections.abc import Iterable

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


def is_variant(name: str, language: str) -> bool:
    """Tell whether `name` is `language`, or a more specific form of it.

    >>> is_variant("de-DE", "de"), is_variant("German", "deu"), is_variant("de", "de-DE")
    (True, True, False)
    """
    general = subtags(language)
    return subtags(name)[: len(general)] == general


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
