"""Compares the IDs that two tokenizers give to the same lines, and makes up lines to try.

This is the one such comparison: `verify`, the imports and the exports all use it. Both sides get
each line as it is, with nothing tidied. Probe lines are text on which two tokenizers that are meant
to agree would show that they do not.
"""

import itertools
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokenizers import Tokenizer

from mtvocab.core.backend import steps_of, tokens_of
from mtvocab.core.pipeline import symbols_of
from mtvocab.specials import ESCAPE, WORD_END, WORD_START

Encode = Callable[[list[str]], Iterable[Sequence[int]]]  # lines to IDs, without special tokens
Cut = Callable[[list[str]], Iterable[Sequence[str]]]  # lines to the pieces of each

_EXAMPLES = 3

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


class Limit(NamedTuple):
    """Names a kind of text that gets other IDs on the other side, however right its files are.

    Probe lines of that kind are excused, or no export could ever pass. A user's text never is.
    """

    text: str  # such as "text that holds '▁'"
    reason: str  # such as "SentencePiece keeps it beside its own word marker"
    covers: Callable[[str], bool]  # whether a line is of this kind


class Mismatch(NamedTuple):
    """Holds a line with the IDs that each side gives it."""

    line: str
    ours: Sequence[int]
    theirs: Sequence[int]


@dataclass
class Agreement:
    """Counts the lines to which `ours` and `theirs` give other IDs, and keeps some examples.

    The two must use the same numbering.

    >>> def lengths(separator):
    ...     return lambda lines: [list(map(len, line.split(separator))) for line in lines]
    >>> tabs = Limit("text with a tab", "it parts no words there", lambda line: "\\t" in line)
    >>> agreement = Agreement(lengths(None), lengths(" "), [tabs])
    >>> agreement.probe(["a b", "a\\tb"]).differing, agreement.limits_met == [tabs]
    (0, True)
    >>> agreement.compare(["a\\tb"]).examples
    [Mismatch(line='a\\tb', ours=[1, 1], theirs=[3])]
    """

    ours: Encode
    theirs: Encode
    limits: Sequence[Limit] = ()
    lines: int = 0  # compared so far, without the excused ones
    differing: int = 0
    examples: list[Mismatch] = field(default_factory=list)  # the first that differ
    limits_met: list[Limit] = field(default_factory=list)  # those that excused a probe line

    def probe(self, lines: list[str]) -> "Agreement":
        """Compare probe lines. One that differs is excused if a limit covers it."""
        return self._count(lines, self.limits)

    def compare(self, lines: list[str]) -> "Agreement":
        """Compare a user's lines, of which every one counts."""
        return self._count(lines, ())

    def _count(self, lines: list[str], excuses: Sequence[Limit]) -> "Agreement":
        for line, ours, theirs in zip(lines, self.ours(lines), self.theirs(lines), strict=True):
            if list(ours) == list(theirs):
                self.lines += 1
            elif limit := limit_of(line, excuses):
                if limit not in self.limits_met:
                    self.limits_met.append(limit)
            else:
                self.lines += 1
                self.differing += 1
                if len(self.examples) < _EXAMPLES:
                    self.examples.append(Mismatch(line, ours, theirs))
        return self


def limit_of(line: str, limits: Iterable[Limit]) -> Limit | None:
    """Return the first of `limits` that covers `line`."""
    return next((limit for limit in limits if limit.covers(line)), None)


def encoder(backend: Tokenizer, new_ids: Sequence[int] | None = None) -> Encode:
    """Return a function that encodes with `backend`, and replaces each ID `i` by `new_ids[i]`."""

    def encode(lines: list[str]) -> list[list[int]]:
        rows = [row.ids for row in backend.encode_batch_fast(lines, add_special_tokens=False)]
        return [[new_ids[id_] for id_ in row] for row in rows] if new_ids else rows

    return encode


def looking_up(cut: Cut, ids: Mapping[str, int], unknown: int) -> Encode:
    """Return a function that cuts lines into pieces, and looks each piece up in `ids`."""
    return lambda lines: [[ids.get(piece, unknown) for piece in row] for row in cut(lines)]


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
