"""Text on which two tokenizers that are meant to agree would show that they do not."""

import itertools
import unicodedata
from collections.abc import Collection, Iterable

from mtvocab.specials import ESCAPE, WORD_END, WORD_START

HARD_SENTENCES = (
    "Zwei  Männer\tüberqueren die Straße,\u00a0um 10:45 Uhr – „schnell“!",
    unicodedata.normalize("NFD", "L'ÉTÉ à Zürich, Việt Nam, 한국어"),
    "ΟΔΟΣ İstanbul Съешь ﬁn ２０ ｶﾞ",
    "好，走吗？ 今日は。 น้ำดื่ม किताब क़लम مُدَرِّس 🦊🦊",
    "type <eos> or <pad> or <0x41> here",
    "ｕ\u0308ber ﾊﾟﾝ a山<川 7000 or 1000000 ....... hmmmmm",
)


def probe_lines(tokens: Iterable[str], tags: Collection[str]) -> list[str]:
    """The hard sentences, whole and word by word, each token alone, some in pairs, and ties."""
    hard_words = [word for sentence in HARD_SENTENCES for word in sentence.split()]
    words = words_of(tokens)
    pairs = map(" ".join, itertools.pairwise(words[:1000]))
    # `000` is `00 0` or `0 00`, and in a unigram model the rounding of what precedes it decides.
    doubles = [word for word in words if len(word) == 2 and word[0] == word[1]]
    before = [word for word in words if word not in tags][-8:]  # a tag is a word of its own
    ties = [" ".join(f"{word}{double}{double[0]}" for word in before) for double in doubles]
    return list(dict.fromkeys([*HARD_SENTENCES, *hard_words, *words, *pairs, *ties]))


def words_of(tokens: Iterable[str]) -> list[str]:
    """The text of each token, but for those that hold a marker, an escape or a NUL.

    >>> words_of(["▁Hund", "e</w>", "a▁b"])
    ['Hund', 'e']
    """
    words = (token.removeprefix(WORD_START).removesuffix(WORD_END) for token in tokens)
    return [word for word in words if {WORD_START, ESCAPE, "\0"}.isdisjoint(word)]
