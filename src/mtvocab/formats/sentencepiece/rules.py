"""Writes our normaliser as SentencePiece rules, because SentencePiece ships none for NFC.

The rules rewrite the longest match at each position, so they cannot sort any run of marks. They
cover single characters, compositions and two marks out of order. What each becomes is asked of the
real normaliser.
"""

import functools
import itertools
import unicodedata
from collections.abc import Iterator, Mapping

import sentencepiece

from mtvocab.core.pipeline import build_normalizer
from mtvocab.settings import TextSettings

# Every plane that has characters, but for NUL, surrogates and the two planes for private use.
_RANGES = (range(1, 0xD800), range(0xE000, 0x33480), range(0xE0000, 0xE01F0))
_BLOCK_SIZE = 256  # marks this close together belong to one script, and so can meet
_ACCENTS = range(0x300, 0x370)  # the combining marks of Latin, Greek and Cyrillic
_FULLWIDTH_LATIN = range(0xFF21, 0xFF5B)
_HALFWIDTH_KANA, _HALFWIDTH_VOICE_MARKS = range(0xFF66, 0xFF9E), "\uff9e\uff9f"
# The settings that change characters. The rules are cached by these alone.
_NORMALISING = {"unicode_form", "lowercase", "keep_unicode_spaces", "escapes_marker"}
_ONLY_WARNINGS = 1  # a log level of SentencePiece


def characters(settings: TextSettings | None = None) -> Iterator[str]:
    """Yield every character that can be inside a word."""
    separators = (settings or TextSettings()).word_separators
    return (char for char in map(chr, itertools.chain(*_RANGES)) if char not in separators)


def normalizer_spec(settings: TextSettings, stand_ins: Mapping[str, str]) -> bytes:
    """Return the serialised `NormalizerSpec` that normalises and parts words as `settings` do.

    Afterwards, it replaces each character of `stand_ins`.
    """
    # SentencePiece parts words only at a plain space.
    rules = {space: " " for space in settings.word_separators if space != " "}
    rules |= _rules(TextSettings(**settings.model_dump(include=_NORMALISING)))
    replacing = str.maketrans(dict(stand_ins))
    rules = {**stand_ins, **{text: new.translate(replacing) for text, new in rules.items()}}
    # Tags escape normalisation. The longest rule wins, but a rule has to change something.
    rules |= {tag: " " + tag for tag in settings.language_tags if not rules.keys().isdisjoint(tag)}
    return _compiled(rules, parts_words=True)


def denormalizer_spec(stand_ins: Mapping[str, str]) -> bytes:
    """Return the serialised rules with which decoding gives back what `stand_ins` replaced."""
    return _compiled({new: char for char, new in stand_ins.items()}, parts_words=False)


def _compiled(rules: Mapping[str, str], *, parts_words: bool) -> bytes:
    sentencepiece.set_min_log_level(_ONLY_WARNINGS)
    normalizer = sentencepiece.SentencePieceNormalizer(
        norm_map=list(rules.items()),
        add_dummy_prefix=parts_words,
        escape_whitespaces=parts_words,
        remove_extra_whitespaces=parts_words,
    )
    return normalizer.serialized_normalizer_spec()


@functools.cache
def _rules(settings: TextSettings) -> dict[str, str]:
    """Map each character or sequence that the normaliser changes to what it becomes."""
    normalizer = build_normalizer(settings)
    if normalizer is None:
        return {}

    def normalized(texts: list[str]) -> Iterator[tuple[str, str]]:
        return zip(texts, normalizer.normalize_str("\n".join(texts)).split("\n"), strict=True)

    singles = {char: new for char, new in normalized(list(characters(settings))) if new != char}
    sequences = normalized(sorted(set(_sequences())))
    return singles | {
        text: new for text, new in sequences if new != "".join(singles.get(c, c) for c in text)
    }


def _sequences() -> Iterator[str]:
    """Yield the sequences that a normaliser may treat as more than the sum of their characters."""
    marks = [char for char in characters() if unicodedata.combining(char)]
    for _, block in itertools.groupby(marks, key=lambda mark: ord(mark) // _BLOCK_SIZE):
        yield from map("".join, itertools.permutations(block, 2))

    accents, accented = set(), []
    for char in characters():
        base, *rest = list(unicodedata.normalize("NFD", char))
        if not rest:
            continue
        # Marks can come in any order; the letters of a Hangul syllable cannot.
        orders = itertools.permutations(rest) if unicodedata.combining(rest[0]) else [rest]
        for order in map("".join, orders):
            for cut in range(len(order)):
                yield unicodedata.normalize("NFC", base + order[:cut]) + order[cut:]
        if ord(rest[0]) in _ACCENTS:
            accents.update(rest)
            accented.append(char)
    yield from map("".join, itertools.product(accented, accents))
    fullwidth = [char for char in map(chr, _FULLWIDTH_LATIN) if char.isalpha()]
    yield from map("".join, itertools.product(fullwidth, accents))
    yield from map("".join, itertools.product(map(chr, _HALFWIDTH_KANA), _HALFWIDTH_VOICE_MARKS))
