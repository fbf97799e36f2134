"""Probe lines: text on which two tokenizers that are meant to agree would show that they do not."""

import itertools
import unicodedata
from collections.abc import Collection, Iterator, Sequence

from tokenizers import Tokenizer

from mtvocab.core.backend import steps_of, tokens_of
from mtvocab.core.pipeline import symbols_of
from mtvocab.specials import ESCAPE, WORD_END, WORD_START

HARD_SENTENCES = (
    "Zwei  Männer\tüberqueren die Straße,\u00a0um 10:45 Uhr – „schnell“!",
    unicodedata.normalize("NFD", "L'ÉTÉ à Zürich, Việt Nam, 한국어"),
    "ΟΔΟΣ İstanbul Съешь ﬁn ２０ ｶﾞ",
    "好，走吗？ 今日は。 น้ำดื่ม किताब क़लम مُدَرِّس 🦊🦊",
    "type <eos> or <pad> or <0x41> here",
    "ｕ\u0308ber ﾊﾟﾝ a山<川 7000 or 1000000 ....... hmmmmm",
)

# All that Unicode or Python counts as whitespace, but for the line feed, and two invisible spaces.
SPACES = (
    " \t\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007"
    "\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000\u200b\ufeff"
)

# Where a space, a tag or a symbol is put, as `@`.
_NEIGHBOURS = ("@ a 1 @", "a @ a", "@a", "a@", "a@a", "1@1", "(@) a", "a @@. a")
_MOST_WITH_NEIGHBOURS = 100  # tags and symbols; the rest are only tried alone
_PAIRED_WORDS = 1000
_WORDS_BEFORE_A_TIE = 8
_TOKENS_A_LINE = 16


def probes_for(backend: Tokenizer) -> list[str]:
    """Return the probe lines for the tokens, tags and symbols of `backend`."""
    tokens = tokens_of(backend)
    added = backend.get_added_tokens_decoder().values()
    whole = [*(token.content for token in added if not token.special), *symbols_of(backend)]
    if any(step["type"] == "ByteLevel" for step in steps_of(backend.decoder)):
        tokens += backend.decode_batch([[id_] for id_ in range(len(tokens))])
    return probe_lines(tokens, whole)


def probe_lines(tokens: Sequence[str], whole: Collection[str] = ()) -> list[str]:
    """Return hard sentences, every token as a word and as it is spelled, and every kind of space.

    `whole` are the tags and symbols, which also get neighbours that touch them.

    >>> {"Hund", "▁Hund", "a\u00a0a", "(<2en>) a"} <= set(probe_lines(["▁Hund"], ["<2en>"]))
    True
    """
    tokens = [token for token in tokens if ESCAPE not in token and "\n" not in token]
    words = list(map(word_of, tokens))
    marked = [token for token, word in zip(tokens, words, strict=True) if token != word]
    kept_whole = set(whole)
    ordinary = [word for word in words if word not in kept_whole]
    placed = [*SPACES, *itertools.islice(whole, _MOST_WITH_NEIGHBOURS)]
    lines = itertools.chain(
        HARD_SENTENCES,
        (word for sentence in HARD_SENTENCES for word in sentence.split()),
        words,
        map(" ".join, itertools.pairwise(words[:_PAIRED_WORDS])),
        _ties(ordinary),
        (place.replace("@", text) for text in placed for place in _NEIGHBOURS),
        _several_a_line(marked, " "),
        _several_a_line(ordinary, ","),  # with no word marker, as inside a word
    )
    return list(dict.fromkeys(lines))


def word_of(token: str) -> str:
    """Return the text that a token stands for, without its word marker.

    >>> word_of("▁Hund"), word_of("e</w>"), word_of("New▁York")
    ('Hund', 'e', 'New York')
    """
    return token.removeprefix(WORD_START).removesuffix(WORD_END).replace(WORD_START, " ")


def _several_a_line(texts: Sequence[str], separator: str) -> Iterator[str]:
    for start in range(0, len(texts), _TOKENS_A_LINE):
        yield separator.join(texts[start : start + _TOKENS_A_LINE])


def _ties(words: Sequence[str]) -> Iterator[str]:
    """Yield lines with runs such as `000`, which is `00 0` or `0 00` at the same score.

    In a unigram model the rounding of what precedes the run decides, so several words are tried.
    """
    doubles = (word for word in words if len(word) == 2 and word[0] == word[1])
    for double in doubles:
        yield " ".join(word + double + double[0] for word in words[-_WORDS_BEFORE_A_TIE:])
