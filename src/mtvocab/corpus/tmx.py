"""Reads a TMX translation memory as a table, in which a column is a language code."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mtvocab._support.files import name_of
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.columns import PAIR, index_of, is_number
from mtvocab.corpus.languages import matching, subtags
from mtvocab.corpus.tmx_parser import Unit, read_units
from mtvocab.errors import MtvocabError, option, quote, warn

_HEAD_UNITS = 1000  # that decide the languages, if the user did not name them


def tmx_rows(path: Path, columns: Sequence[str], bad: BadLines) -> Iterator[tuple[str, ...]]:
    """Yield a row for each unit that has two of the chosen languages, and count the other units.

    With one language chosen, or three, a language that such a unit lacks is empty in its row.
    """
    name, units = name_of(path), read_units(path)
    is_default = list(columns) == list(PAIR.values())
    if is_default or any(map(is_number, columns)):
        if not (head := list(itertools.islice(units, _HEAD_UNITS))):
            return
        place, codes = f"{name}:{head[0].line}", _source_first(head, name)
        if is_default and len(codes) != len(PAIR):
            raise _name_them(place, f"the languages are {quote(codes, 200)}", codes)
        numbers = ["1", "2"] if is_default else columns
        columns = [codes[index_of(c, codes, place)] if is_number(c) else c for c in numbers]
        units = itertools.chain(head, units)

    @functools.lru_cache  # most units have the same codes
    def codes_in(codes: tuple[str, ...]) -> list[list[str]]:
        return [matching(language, codes, columns) for language in columns]

    seen: set[tuple[str, ...]] = set()
    left_out: dict[str, list[int]] = {}  # for each cause: how often, and the first line
    for unit in units:
        seen.add(present := tuple(unit.texts))
        found = codes_in(present)
        chosen = list(itertools.chain.from_iterable(found))
        if is_default and len(chosen) < len(present):
            problem = f"has a third language among {quote(list(present))}"
            raise _name_them(f"{name}:{unit.line}", problem, present)
        if len(several := max(found, key=len)) > 1:
            problem = f"{columns[found.index(several)]!r} could be any of {quote(several)}"
            bad.found(unit.line, _name_them(f"{name}:{unit.line}", problem, present))
        elif len(chosen) < len(PAIR) <= len(columns):
            left_out.setdefault("units that lack a translation", [0, unit.line])[0] += 1
        else:
            for _ in filter(chosen.__contains__, unit.repeats):
                left_out.setdefault("second texts of a language in a unit", [0, unit.line])[0] += 1
            yield tuple(unit.texts[codes[0]] if codes else "" for codes in found)

    everything = sorted(set(itertools.chain.from_iterable(seen)))
    for language in columns:
        if not matching(language, everything, columns):
            hint = f"Its <tuv> needs a <seg>. The others are {quote(everything, 200)}."
            raise MtvocabError(f"{name}: no unit has text in {language!r}. {hint}")
    for cause, (count, line) in left_out.items():
        warn(f"{name}: left out {cause}: {count:,}, the first at line {line}.")


def _source_first(head: Sequence[Unit], name: str) -> list[str]:
    """Return the languages of the first units, starting with the source that the file names.

    Regional variants count as their language, unless all are variants of the same one.
    """
    codes = list(dict.fromkeys(code for unit in head for code in unit.texts))
    parts = None if len({subtags(code)[0] for code in codes}) == 1 else 1  # of a code, that count
    distinct = {subtags(c)[:parts]: "-".join(re.split("[-_]", c)[:parts]) for c in codes}
    languages = list(distinct.values())

    def named(sources: Iterable[str]) -> set[str]:
        wanted = {subtags(source)[:parts] for source in sources}
        return {language for key, language in distinct.items() if key in wanted}

    sources = named({unit.source for unit in head})
    if len(sources) != 1:  # units of both directions keep one language in each column
        sources = named([head[0].usual_source])
    if len(sources) != 1 and len(languages) > 1:
        problem = f"srclang={head[0].usual_source!r} does not say which language is the source"
        raise _name_them(name, f"{problem}, of {quote(languages, 200)}", languages)
    return sorted(languages, key=lambda language: language not in sources)


def _name_them(place: str, problem: str, codes: Iterable[str]) -> MtvocabError:
    example = option("columns", list(codes)[: len(PAIR)])
    return MtvocabError(f"{place}: {problem}. Name the languages, the source first: {example}.")
