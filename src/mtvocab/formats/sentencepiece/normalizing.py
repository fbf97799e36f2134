"""Rebuilds a SentencePiece model's normalisation from the steps of `tokenizers`.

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
from mtvocab.core.pipeline import one_space_a_word
from mtvocab.specials import ESCAPE

_APART = "\U0010fffb"  # stands before a mark while the rules run
_FIRST_STAND_IN = 0x10F000  # private characters, for symbols that normalisation must not touch
_JOINS_A_GRAPHEME = r"[\p{M}\x{200C}\x{200D}\x{E33}\x{EB3}\x{FF9E}\x{FF9F}]"
_PRECOMPOSED = range(0x80, 0x3100)  # from Latin-1 to the kana, where letters come with their marks
_CLASS_SIZE = 5_000  # Oniguruma refuses a class of more than 10,000 ranges


def normalizer(
    charsmap: bytes, symbols: Sequence[str], known: Collection[str], runs: Collection[str]
) -> Any:
    """Build the normaliser that applies the rules in `charsmap`, and leaves `symbols` unchanged.

    `known` are the model's characters. `runs` are the tokens that consist of other characters.
    """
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
        start = "|".join(["(?<![^ ])", *(f"(?<={chars})" for chars in _character_classes(known))])
        unlisted = f"(?={unknown})(?:{start})(?!{any_of([*runs, ESCAPE])}(?!{unknown})){unknown}+"
        steps.append(normalizers.Replace(Regex(unlisted), ESCAPE))
    return normalizers.Sequence(
        [
            *(normalizers.Replace(symbol, char) for symbol, char in stand_ins.items()),
            *steps,
            *(normalizers.Replace(char, symbol) for symbol, char in stand_ins.items()),
            # Any other space parts words only if the model's rules make a plain one of it.
            *one_space_a_word(" +"),
        ]
    )


def _rules(charsmap: bytes) -> list[Any]:
    """Return the steps that apply SentencePiece's rules, as the module's docstring describes."""
    if not charsmap:
        return []
    rules = normalizers.Precompiled(charsmap)
    if rules.normalize_str("u\u0308") != "ü":
        return [rules]
    composes = _character_classes(_composing_marks())[0]
    return [
        normalizers.Replace(Regex(f"(?<=[\\s\\S])(?={_JOINS_A_GRAPHEME})"), _APART),
        rules,
        # The other marks stay apart, or NFC would sort them, which SentencePiece does not.
        normalizers.Replace(Regex(f"(?<={composes}|\\P{{M}}){_APART}(?={composes})"), ""),
        normalizers.NFC(),
        normalizers.Replace(_APART, ""),
    ]


def _composing_marks() -> set[str]:
    """Return the marks that can merge with a letter into one character."""
    parts = (unicodedata.normalize("NFD", chr(point)) for point in _PRECOMPOSED)
    return {mark for decomposed in parts for mark in decomposed[1:]}


def unknown_character(known: Iterable[str]) -> str:
    r"""Return a pattern for one character that is neither a plain space nor `known`.

    >>> print(unknown_character("abcx"))
    (?:(?![a-cx])[^ ])
    """
    return f"(?:(?!{'|'.join(_character_classes(known))})[^ ])"


def _character_classes(chars: Iterable[str]) -> list[str]:
    """Return as few patterns like `[a-cx]` as it takes to match `chars`."""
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
