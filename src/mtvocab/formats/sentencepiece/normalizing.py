"""A SentencePiece model's normalisation, as steps of `tokenizers`.

SentencePiece rewrites the longest match at each position. `Precompiled` runs the same rules, but
replaces a whole short grapheme by what its first match gives, which drops marks, and never composes
a long one. So for rules that compose as NFKC does, it gets each mark alone, and NFC composes them.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tokenizers import Regex, normalizers

from mtvocab.core.backend import any_of
from mtvocab.specials import ESCAPE

_APART = "\U0010fffb"  # stands before a mark while the rules run
_FIRST_STAND_IN = 0x10F000  # private characters, for symbols that normalisation must not touch
_JOINS_A_GRAPHEME = r"[\p{M}\x{200C}\x{200D}\x{E33}\x{EB3}\x{FF9E}\x{FF9F}]"
_CLASS_SIZE = 5_000  # Oniguruma refuses a class of more than 10,000 ranges


def normalizer(
    charsmap: bytes, symbols: Sequence[str], known: Collection[str], runs: Collection[str]
) -> Any:
    """`symbols` pass unchanged. `runs` are the runs of characters not `known` that are tokens."""
    steps = _rules(charsmap)
    rules = normalizers.Sequence(steps)
    at_risk = [
        symbol
        for symbol in sorted(symbols, key=len, reverse=True)
        if rules.normalize_str(symbol) != symbol or (runs and not set(symbol).issubset(known))
    ]
    stand_ins = {symbol: chr(point) for point, symbol in enumerate(at_risk, _FIRST_STAND_IN)}
    if runs:
        # A run is looked up whole, so one that is no token must not be made of those that are.
        known = [*known, *stand_ins.values()]
        unknown = unknown_character(known)
        start = "|".join([r"(?<!\S)", *(f"(?<={chars})" for chars in _classes(known))])
        unlisted = f"(?={unknown})(?:{start})(?!{any_of([*runs, ESCAPE])}(?!{unknown})){unknown}+"
        steps.append(normalizers.Replace(Regex(unlisted), ESCAPE))
    return normalizers.Sequence(
        [
            *(normalizers.Replace(symbol, char) for symbol, char in stand_ins.items()),
            *steps,
            *(normalizers.Replace(char, symbol) for symbol, char in stand_ins.items()),
        ]
    )


def _rules(charsmap: bytes) -> list[Any]:
    if not charsmap:
        return []
    rules = normalizers.Precompiled(charsmap)
    if rules.normalize_str("u\u0308") != "ü":
        return [rules]
    composes = _classes(_composing_marks())[0]
    return [
        normalizers.Replace(Regex(f"(?<=[\\s\\S])(?={_JOINS_A_GRAPHEME})"), _APART),
        rules,
        # The other marks stay apart, or NFC would sort them, which SentencePiece does not.
        normalizers.Replace(Regex(f"(?<={composes}|\\P{{M}}){_APART}(?={composes})"), ""),
        normalizers.NFC(),
        normalizers.Replace(_APART, ""),
    ]


def _composing_marks() -> set[str]:
    parts = (unicodedata.normalize("NFD", chr(point)) for point in range(0x80, 0x3100))
    return {mark for decomposed in parts for mark in decomposed[1:]}


def unknown_character(known: Iterable[str]) -> str:
    r"""A pattern for one character that is neither whitespace nor `known`.

    >>> print(unknown_character("abcx"))
    (?:(?![a-cx])\S)
    """
    return f"(?:(?!{'|'.join(_classes(known))})\\S)"


def _classes(chars: Iterable[str]) -> list[str]:
    ranges: list[list[str]] = []
    for char in sorted(set(chars)):
        if ranges and ord(ranges[-1][-1]) + 1 == ord(char):
            ranges[-1][1:] = [char]
        else:
            ranges.append([char])
    spelled = ["-".join(map(_escape, ends)) for ends in ranges]
    starts = range(0, len(spelled), _CLASS_SIZE)
    return [f"[{''.join(spelled[start : start + _CLASS_SIZE])}]" for start in starts]


def _escape(char: str) -> str:
    return char if re.fullmatch(r"\w", char) else f"\\x{{{ord(char):X}}}"
