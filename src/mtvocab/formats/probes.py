"""Text on which two tokenizers that are meant to agree would show that they do not."""

import unicodedata
from collections.abc import Iterable

from mtvocab.specials import WORD_END, WORD_START

HARD_SENTENCES = (
    "Zwei  Männer\tüberqueren die Straße,\u00a0um 10:45 Uhr – „schnell“!",
    unicodedata.normalize("NFD", "L'ÉTÉ à Zürich, Việt Nam, 한국어"),
    "ΟΔΟΣ İstanbul Съешь ﬁn ２０ ｶﾞ",
    "好，走吗？ 今日は。 น้ำดื่ม किताब क़लम مُدَرِّس 🦊🦊",
    "type <eos> or <pad> or <0x41> here",
)


def words_of(tokens: Iterable[str]) -> list[str]:
    """The text of each token, but for those that hold a marker or a NUL as a character.

    >>> words_of(["▁Hund", "e</w>", "a▁b"])
    ['Hund', 'e']
    """
    words = (token.removeprefix(WORD_START).removesuffix(WORD_END) for token in tokens)
    return [word for word in words if WORD_START not in word and "\0" not in word]
