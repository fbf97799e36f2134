"""Our normaliser as SentencePiece rules. SentencePiece ships none for NFC.

The rules rewrite the longest match at each position, so they cannot sort any run of marks. They
cover single characters, compositions and two marks out of order. What each becomes is asked of the
real normaliser.
"""

import functools
import itertools
import unicodedata
from collections.abc import Iterator

import sentencepiece

from mtvocab.core.pipeline import build_normalizer
from mtvocab.settings import TextSettings

# Every plane that has characters, but for NUL, surrogates and the two planes for private use.
_RANGES = (range(1, 0xD800), range(0xE000, 0x33480), range(0xE0000, 0xE01F0))
_NOT_WHITESPACE = "\x1c\x1d\x1e\x1f"  # to Unicode and `tokenizers`, though they are to Python


def characters() -> Iterator[str]:
    """All characters that can be inside a word."""
    every = map(chr, itertools.chain(*_RANGES))
    return (char for char in every if not char.isspace() or char in _NOT_WHITESPACE)


def normalizer_spec(settings: TextSettings) -> bytes:
    """A serialised `NormalizerSpec`."""
    spaces = (char for char in map(chr, range(0x3001)) if char.isspace())
    rules = {space: " " for space in spaces if space not in " " + _NOT_WHITESPACE}
    rules |= _rules(TextSettings(unicode_form=settings.unicode_form, lowercase=settings.lowercase))
    # Tags escape normalisation. The longest rule wins, but a rule has to change something.
    rules |= {tag: " " + tag for tag in settings.language_tags if not rules.keys().isdisjoint(tag)}
    sentencepiece.set_min_log_level(1)
    normalizer = sentencepiece.SentencePieceNormalizer(
        norm_map=list(rules.items()),
        add_dummy_prefix=True,
        escape_whitespaces=True,
        remove_extra_whitespaces=True,
    )
    return normalizer.serialized_normalizer_spec()


@functools.cache
def _rules(settings: TextSettings) -> dict[str, str]:
    normalizer = build_normalizer(settings)
    if normalizer is None:
        return {}

    def normalized(texts: list[str]) -> Iterator[tuple[str, str]]:
        return zip(texts, normalizer.normalize_str("\n".join(texts)).split("\n"), strict=True)

    singles = {char: new for char, new in normalized(list(characters())) if new != char}
    sequences = normalized(sorted(set(_sequences())))
    return singles | {
        text: new for text, new in sequences if new != "".join(singles.get(c, c) for c in text)
    }


def _sequences() -> Iterator[str]:
    """Sequences that a normaliser may treat as more than the sum of their characters."""
    marks = [char for char in characters() if unicodedata.combining(char)]
    for _, block in itertools.groupby(marks, key=lambda mark: ord(mark) >> 8):
        yield from map("".join, itertools.permutations(block, 2))

    accents, accented = set(), []
    for char in characters():
        base, *rest = list(unicodedata.normalize("NFD", char))
        if not rest:
            continue
        for order in itertools.permutations(rest) if unicodedata.combining(rest[0]) else [rest]:
            for cut in range(len(rest)):
                yield unicodedata.normalize("NFC", base + "".join(order[:cut])) + "".join(
                    order[cut:]
                )
        if "\u0300" <= rest[0] <= "\u036f":
            accents.update(rest)
            accented.append(char)
    yield from map("".join, itertools.product(accented, accents))
    fullwidth = [char for char in map(chr, range(0xFF21, 0xFF5B)) if char.isalpha()]
    yield from map("".join, itertools.product(fullwidth, accents))

    halfwidth_kana = map(chr, range(0xFF66, 0xFF9E))
    yield from map("".join, itertools.product(halfwidth_kana, "\uff9e\uff9f"))
