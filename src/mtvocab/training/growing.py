"""Learns new tokens from text, for any BPE or unigram model. Every old token keeps its ID.

The method is continued training (Purason, Chizhov, Yamshchikov and Fishel, 2025): the new text is
cut with the old model, `BpeTrainer` takes each token for a character, and its merges follow the
old ones. So every new token can be produced, which appending a second vocabulary cannot promise.

More are learned than are needed, and `choosing` says which of them to keep.
"""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from tokenizers import Tokenizer, pre_tokenizers

from mtvocab._support.arrays import Counts, WordCounts
from mtvocab.codec.splitter import AnySplitter, ForeignSplitter, Splitter
from mtvocab.core.backend import shallow_copy, tokens_of
from mtvocab.core.pipeline import recognise
from mtvocab.core.subwords import appended, is_unigram, unknown_id
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.settings import MAX_VOCAB_SIZE, SWITCHED_OFF, Options, Settings, check_new_symbols
from mtvocab.specials import BYTE_LIKE, ESCAPE, WORD_START
from mtvocab.training import merging
from mtvocab.training.choosing import (
    JUDGED_WORDS,
    choose_merges,
    choose_pieces,
    cut_pieces,
    harmless_for,
    old_text_of,
    with_merges,
)
from mtvocab.training.counting import Balance, LanguageCounts
from mtvocab.training.merging import merge_pieces, weighted_pieces
from mtvocab.training.pieces import Alphabet, PieceCounts, count_characters

# The settings that stand for a pipeline that is not ours, which prepares its text itself.
AS_IT_COMES = {"unicode_form": "none", **SWITCHED_OFF}

_FIRST_STAND_IN = 0xE000  # past the surrogates
_MOST_STAND_INS = 0x110000 - _FIRST_STAND_IN
# Not every merge can be used. So more are learned, and more again if too few were good.
_CANDIDATES_PER_PIECE = (3, 12, 48)


class Extension(Options):
    """Says what an extension adds."""

    add: int | None = Field(
        None,
        ge=1,
        le=MAX_VOCAB_SIZE,
        description="tokens to learn, new characters included (default: only those)",
    )
    language_tags: tuple[str, ...] = Field((), description="new tags; or auto, for one a language")
    symbols: tuple[str, ...] = Field((), description="new symbols")
    required_characters: tuple[str, ...] = Field((), description="new characters, text or no text")
    min_frequency: int | None = Field(None, description="as for train (default: as in training)")
    character_coverage: float | None = Field(None, description="likewise")
    exact: bool = Field(False, description="never thin the counts, however large the corpus")

    def check(self, *, has_text: bool) -> None:
        """Refuse an extension that could add nothing, or that has a slip in its symbols."""
        check_new_symbols(self.symbols)
        if not (has_text or self.language_tags or self.symbols or self.required_characters):
            raise UsageError("There is nothing to add. Give text, language_tags or symbols.")
        if self.add and not has_text:
            raise UsageError("add counts the tokens that are learned from text, so it needs text.")

    def settings(self, language_tags: Sequence[str]) -> Settings:
        """Return the settings for a tokenizer that has none of ours, with these new tags."""
        reserved = {"language_tags": language_tags, "symbols": self.symbols}
        return Settings.parse(self.on_top_of(Settings()) | AS_IT_COMES | reserved).resolved()

    def on_top_of(self, before: Settings) -> dict[str, Any]:
        """Return the settings of `before`, with those for learning changed as asked for."""
        given = self.model_dump(include={"min_frequency", "character_coverage"}, exclude_none=True)
        required = [*before.required_characters, *self.required_characters]
        return dict(before) | given | {"required_characters": required, "exact": self.exact}


@dataclass(frozen=True)
class NewText:
    """Holds the counted text of an extension, and old lines whose tokens should not change."""

    languages: Mapping[str, LanguageCounts]
    balance: Balance
    old_lines: pa.Array | None = None
    progress: bool = False


class Plan(NamedTuple):
    """Holds a tokenizer that has its new tags and symbols, and is ready to learn from the text."""

    text: NewText
    settings: Settings
    backends: list[Tokenizer]  # one for each model that is edited: OPUS-MT has two
    add: int | None  # how many tokens to learn
    listed: Sequence[str] = ()  # the tokens that have an ID in a `vocab.json`, if there is one


class Grown(NamedTuple):
    """Holds an extended backend, with the counted pieces from which it learned."""

    backend: Tokenizer
    added: list[str]  # its new tokens, in ID order
    thinned: bool
    pieces: dict[str, PieceCounts]  # of each language


def grow(plan: Plan) -> list[Grown]:
    """Add to each backend the characters that it lacks, and then learned tokens.

    Of two backends that share their IDs, the first takes all the room. The second gets those of
    the first's new tokens that suit it too.
    """
    first = _grow_one(plan.backends[0], plan, set(plan.listed), only_free=False)
    free = {*plan.listed, *first.added}
    return [first, *(_grow_one(other, plan, free, only_free=True) for other in plan.backends[1:])]


def _grow_one(backend: Tokenizer, plan: Plan, free: Collection[str], *, only_free: bool) -> Grown:
    """Grow one backend. Tokens in `free` have an ID already, so they take up no room."""
    text, settings, add = plan.text, plan.settings, plan.add
    splitter = _splitter(backend)
    by_language, pieces = weighted_pieces(
        text.languages, settings, splitter, text.balance, progress=text.progress
    )
    counts = count_characters(pieces)
    characters, other_cases = _new_characters(
        backend, splitter, counts, settings, bool(text.languages)
    )
    counted = sum(character not in free for character in characters)
    if add and counted > add:
        raise MtvocabError(
            f"add {add} is too small: the text has {counted:,} new characters. Add at "
            "least that many, or lower character_coverage (0.9995 suits Chinese and Japanese)."
        )
    characters += other_cases[: add and add - counted]
    backend = appended(backend, characters)
    if (room := (add or 0) - sum(character not in free for character in characters)) <= 0:
        return Grown(backend, characters, False, by_language)

    size, total = backend.get_vocab_size(), int(counts.sum())
    sample = merging.thin(pieces, merging.choose_step(pieces, total, size))
    old_text, wanted = old_text_of(text.old_lines, splitter), 0 if only_free else room
    words = {name: _some_words(each) for name, each in text.languages.items()}
    old, alphabet, harmless = backend, _TokensAsCharacters(backend), harmless_for(backend, words)
    loses_few = not (is_unigram(old) or old_text)  # then as many as are needed will often do
    for times in (1, *_CANDIDATES_PER_PIECE) if loses_few else _CANDIDATES_PER_PIECE:
        candidates, thinned = merge_pieces(
            pieces,
            alphabet,
            settings.resolved(vocab_size=size + room),
            characters=total,
            room=room * times,
            known=old.get_vocab(),
            progress=text.progress,
        )
        tokens = harmless(["".join(merge) for merge in candidates])
        if is_unigram(old):
            scores = choose_pieces(old, tokens, sample, old_text, wanted, free)
            backend = appended(old, scores, scores=scores)
        else:
            merges = choose_merges(old, candidates, set(tokens), sample, old_text)[:room]
            backend = with_merges(old, merges)
        learned = [str(backend.id_to_token(id_)) for id_ in range(size, backend.get_vocab_size())]
        if sum(token not in free for token in learned) >= wanted or len(candidates) < room * times:
            break
    if len(learned) < 0.9 * room and not only_free:
        reason = _why_no_more(splitter, words, settings)
        warn(f"The text gave only {len(learned):,} of the {room:,} merges asked for: {reason}")
    return Grown(backend, [*characters, *learned], thinned, by_language)


def _some_words(language: LanguageCounts) -> WordCounts:
    """Return an even sample of a language's words, with their counts."""
    total = sum(int(part.counts.sum()) for part in language.words)
    return merging.thin(language.words, total // JUDGED_WORDS + 1)


def _why_no_more(splitter: AnySplitter, words: Mapping[str, WordCounts], settings: Settings) -> str:
    """Return the reason why an extension ran out of merges, with what the user can do."""
    for sample, _ in words.values():
        found = pc.extract_regex(sample, r"(?P<syllable>\pL\pM)").flatten()[0].drop_null()
        if 2 * len(found) > len(sample) and len(splitter.split(found[:1]).flatten()) > 1:
            return (
                "this tokenizer cuts words at every vowel sign before it merges, as in "
                f"{found[0].as_py()}, so no token can be longer than that. More text will not "
                "help: start from a checkpoint whose tokenizer keeps such words whole."
            )
    return (
        f"no other pair occurs min_frequency ({settings.min_frequency}) times and leaves the old "
        "text alone. Add text, or ask for fewer."
    )


def _splitter(backend: Tokenizer) -> AnySplitter:
    if ours := recognise(backend):
        return Splitter(ours)
    if backend.pre_tokenizer is None:
        # Llama's and Gemma's normalisers mark each word, and nothing splits the line.
        backend = shallow_copy(backend)
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(WORD_START, "removed"),
                pre_tokenizers.WhitespaceSplit(),
                pre_tokenizers.Metaspace(WORD_START),
            ]
        )
    return ForeignSplitter(backend)


def _new_characters(
    backend: Tokenizer, splitter: AnySplitter, counts: Counts, settings: Settings, has_text: bool
) -> tuple[list[str], list[str]]:
    """Return the characters to add, and their other cases, since a sample lacks some capitals.

    They come first: no merge could reach across an `<unk>`.
    """
    unused = {ESCAPE} if counts[ord(WORD_START)] else {ESCAPE, WORD_START}

    def missing(required: Sequence[str]) -> list[str]:
        if isinstance(splitter, ForeignSplitter):  # which may respell them, as bytes for instance
            required = splitter.split(pa.array(required, pa.string())).flatten().to_pylist()
        wanted = settings.resolved(required_characters=required)
        alphabet = Alphabet(counts, wanted, needs_text=has_text)
        spelled = (alphabet.spell(char) for char in alphabet.characters if char not in unused)
        return [token for token in spelled if backend.token_to_id(token) is None]

    new = dict.fromkeys(missing(settings.required_characters))
    letters = [char for token in new if len(char := token[0].swapcase()) == 1 and char.isalpha()]
    return [*new], [token for token in missing(letters) if token not in new]


def refuse_removed(required: Sequence[str], backend: Tokenizer) -> None:
    """Refuse a required character that never reaches the model, and so can have no token."""

    def seen(text: str) -> str:
        text = backend.normalizer.normalize_str(text) if backend.normalizer else text
        cut = backend.pre_tokenizer.pre_tokenize_str(text) if backend.pre_tokenizer else [(text, 0)]
        return "".join(piece for piece, _ in cut)

    for char in "".join(required):
        if char != " " and seen(f"0{char}0") in (seen("0 0"), seen("00")):
            raise MtvocabError(
                f"The required character {quote(char)} cannot get a token: this tokenizer removes "
                "it, or reads it as a space, before it looks tokens up. Leave it out, or write a "
                "symbol such as <br> in its place."
            )


class _TokensAsCharacters:
    """Gives the trainer an alphabet in which one character stands in for each old token."""

    def __init__(self, backend: Tokenizer) -> None:
        self._backend, self._tokens = backend, tokens_of(backend)
        if len(self._tokens) > _MOST_STAND_INS:
            raise MtvocabError(f"A vocabulary of over {_MOST_STAND_INS:,} tokens cannot grow.")
        points: Counts = np.arange(len(self._tokens)) + _FIRST_STAND_IN
        # A byte or an <unk> is no text. It becomes a space, so that no merge reaches across it.
        points[[bool(BYTE_LIKE.fullmatch(token)) for token in self._tokens]] = ord(" ")
        if (unknown := unknown_id(backend)) is not None:
            points[unknown] = ord(" ")
        self._code_points = points.astype(np.uint32)
        self.characters = [chr(point) for point in points.tolist() if point != ord(" ")]

    def for_trainer(self, pieces: pa.Array) -> list[str]:
        ids = cut_pieces(self._backend, pieces)
        text = self._code_points[ids.values.to_numpy()].tobytes().decode("utf-32-le")
        return [text[start:stop] for start, stop in itertools.pairwise(ids.offsets.to_pylist())]

    def spell(self, token: str) -> str:
        return "".join(self._tokens[ord(char) - _FIRST_STAND_IN] for char in token)
