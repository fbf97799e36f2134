"""Learns new tokens from text, for any BPE or unigram model. Every old token keeps its ID.

The method is continued training (Purason, Chizhov, Yamshchikov and Fishel, 2025): the new text is
cut with the old model, `BpeTrainer` takes each token for a character, and its merges follow the
old ones. So every new token can be produced, which appending a second vocabulary cannot promise.
For a unigram model, `_choose_pieces` turns those merges into scored pieces.
"""

import itertools
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from tokenizers import Tokenizer, pre_tokenizers

from mtvocab._support.arrays import Counts, WordCounts, lists
from mtvocab.codec.bulk import weighted_counts
from mtvocab.codec.piece_encoder import PieceEncoder, encode_texts
from mtvocab.codec.splitter import AnySplitter, ForeignSplitter, Splitter
from mtvocab.core.backend import Merge, shallow_copy, tokens_of
from mtvocab.core.pipeline import recognise
from mtvocab.core.subwords import appended, is_unigram, lowest_score, scores_of, unknown_id
from mtvocab.errors import MtvocabError, UsageError, warn
from mtvocab.settings import MAX_VOCAB_SIZE, SWITCHED_OFF, Options, Settings, check_new_symbols
from mtvocab.specials import BYTE_LIKE, ESCAPE, WORD_START
from mtvocab.training import merging
from mtvocab.training.counting import Balance, LanguageCounts, count_block
from mtvocab.training.merging import merge_pieces, weighted_pieces
from mtvocab.training.pieces import END, Alphabet, PieceCounts, count_characters

# The settings that stand for a pipeline that is not ours, which prepares its text itself.
AS_IT_COMES = {"unicode_form": "none", **SWITCHED_OFF}

_FIRST_STAND_IN = 0xE000  # past the surrogates
_MOST_STAND_INS = 0x110000 - _FIRST_STAND_IN
# A unigram model cannot use every merge. So more are learned, and more again if too few were good.
_CANDIDATES_PER_PIECE = (3, 12, 48)
_WINNING_MARGIN = 1.0  # by which a new unigram piece scores above the old pieces that it replaces
_TIE_BREAK = 0.5  # the most that a frequent piece scores above a rare one
_MOST_OLD_LINES_CHANGED = 0.01
_LEAST_ADVANTAGE = 100  # how many times as frequent in the new text as in the old a piece must be
_MOST_ASCII_IN_ANOTHER_SCRIPT = 0.1  # as a share of the words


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
    characters = _new_characters(backend, splitter, counts, settings, bool(text.languages))
    counted = sum(character not in free for character in characters)
    if add and counted > add:
        raise MtvocabError(
            f"add {add} is too small: the text has {counted:,} new characters. Add at "
            "least that many, or lower character_coverage (0.9995 suits Chinese and Japanese)."
        )
    backend = appended(backend, characters)
    if (room := (add or 0) - counted) <= 0:
        return Grown(backend, characters, False, by_language)

    size, total = backend.get_vocab_size(), int(counts.sum())

    def learn(most: int) -> tuple[list[Merge], bool]:
        return merge_pieces(
            pieces,
            _TokensAsCharacters(backend),
            settings.resolved(vocab_size=size + room),
            characters=total,
            room=most,
            known=backend.get_vocab(),
            progress=text.progress,
        )

    if is_unigram(backend):
        sample = merging.thin(pieces, merging.choose_step(pieces, total, size))
        old_text, wanted = _old_text(text.old_lines, splitter), 0 if only_free else room
        for times in _CANDIDATES_PER_PIECE:
            merges, thinned = learn(room * times)
            tokens = ["".join(merge) for merge in merges]
            scores = _choose_pieces(backend, tokens, sample, old_text, wanted, free)
            if sum(token not in free for token in scores) == wanted or len(merges) < room * times:
                break
        backend = appended(backend, scores, scores=scores)
    else:
        merges, thinned = learn(room)
        backend = appended(backend, map("".join, merges), merges)
    learned = [str(backend.id_to_token(id_)) for id_ in range(size, backend.get_vocab_size())]
    if len(learned) < 0.9 * room and not only_free:
        warn(
            f"The text gave only {len(learned):,} of the {room:,} merges asked for: no other pair "
            f"occurs min_frequency ({settings.min_frequency}) times. Add text, or ask for fewer."
        )
    return Grown(backend, [*characters, *learned], thinned, by_language)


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
) -> list[str]:
    """Return the characters to add. They come first: no merge could reach across an `<unk>`."""
    if isinstance(splitter, ForeignSplitter):  # which may respell them, as bytes for instance
        pieces = splitter.split(pa.array(settings.required_characters, pa.string()))
        settings = settings.resolved(required_characters=pieces.flatten().to_pylist())
    alphabet = Alphabet(counts, settings, needs_text=has_text)
    unused = {ESCAPE} if counts[ord(WORD_START)] else {ESCAPE, WORD_START}
    spelled = (alphabet.spell(char) for char in alphabet.characters if char not in unused)
    return [token for token in spelled if backend.token_to_id(token) is None]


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
        ids = self._encode(pieces)
        text = self._code_points[ids.values.to_numpy()].tobytes().decode("utf-32-le")
        return [text[start:stop] for start, stop in itertools.pairwise(ids.offsets.to_pylist())]

    def spell(self, token: str) -> str:
        return "".join(self._tokens[ord(char) - _FIRST_STAND_IN] for char in token)

    def _encode(self, pieces: pa.Array) -> pa.ListArray:
        if getattr(self._backend.model, "end_of_word_suffix", None):
            # This is `cut_part_of_word` for many pieces: those that go on get the dummy ending.
            with_dummy = pc.binary_join_element_wise(pieces, ESCAPE, "")
            pieces = pc.replace_substring(with_dummy, END + ESCAPE, "")
        if recognise(self._backend):
            return PieceEncoder(self._backend).encode(pieces)
        ids, lengths = encode_texts(Tokenizer(self._backend.model), pieces.to_pylist())
        return lists(ids, np.array(lengths))


# From merges to the pieces of a unigram model


class _OldText(NamedTuple):
    """Holds a sample of the languages that the model already has."""

    pieces: WordCounts
    lines: int


def _old_text(lines: pa.Array | None, splitter: AnySplitter) -> _OldText | None:
    if lines is None:
        return None
    words, counts = count_block(lines)
    pieces = splitter.split(words)
    counts = np.repeat(counts, pieces.value_lengths().to_numpy())
    return _OldText(WordCounts(pieces.flatten(), counts), len(lines))


def _choose_pieces(
    backend: Tokenizer,
    candidates: Sequence[str],
    text: WordCounts,
    old_text: _OldText | None,
    room: int,
    free: Collection[str],
) -> dict[str, float]:
    """Return `room` of `candidates` with their scores, or fewer if no more are any good.

    `candidates` come most frequent first. Those in `free` take up no room.

    A unigram model cuts a word so that the scores of its pieces have the highest sum. So a new
    piece is used only if it scores above the old pieces that it replaces, and then it also re-cuts
    the words of the old languages that contain it. A few short pieces do most of that harm: given
    to T5, `▁a` re-cuts half of all English lines.

    With text of the old languages, each piece gets a winning score, and those that the old text
    would use are left out. Without it, each gets the model's lowest score, and those that then lose
    go.

    Here `a` and `b` together score above any piece that is added cautiously, so `ab` goes.

    >>> from tokenizers.models import Unigram
    >>> old = Tokenizer(Unigram([("<unk>", 0), ("a", -1), ("b", -1), ("c", -9)], 0))
    >>> text = WordCounts(pa.array(["ab", "cc"]), np.array([5, 5]))
    >>> list(_choose_pieces(old, ["ab", "cc"], text, None, room=2, free=()))
    ['cc']
    """
    candidates = [token for token in candidates if _is_of_one_kind(token)]
    if old_text is None and _is_in_another_script(text):
        # Then what is ASCII in it are names and numbers, which the old languages have too.
        candidates = [token for token in candidates if not token.lstrip(WORD_START).isascii()]
    scores = _producible(backend, _scored(backend, candidates, cautious=old_text is None))
    if old_text:
        scores = _sparing_old_text(backend, scores, text, old_text)
    # Many a merge was only a step to a longer one, and a unigram model needs no steps.
    uses = dict(zip(scores, _uses(backend, scores, text).tolist(), strict=True))
    by_use = sorted(scores, key=lambda token: -uses[token])
    chosen = set([token for token in by_use if token not in free][:room])
    return {t: score for t, score in scores.items() if t in chosen or (t in free and uses[t])}


def _is_of_one_kind(token: str) -> bool:
    """Say whether a token keeps letters, digits and the rest apart, as SentencePiece's do.

    >>> [_is_of_one_kind(token) for token in ("▁да", "▁да,", "»,", "है", "a1")]
    [True, False, True, True, False]
    """
    kinds = {"L": "letter", "M": "letter", "N": "digit"}
    return len({kinds.get(unicodedata.category(c)[0]) for c in token.lstrip(WORD_START)}) == 1


def _is_in_another_script(text: WordCounts) -> bool:
    has_ascii_letter = np.asarray(pc.match_substring_regex(text.words, "[A-Za-z]"))
    return text.counts[has_ascii_letter].sum() < _MOST_ASCII_IN_ANOTHER_SCRIPT * text.counts.sum()


def _scored(backend: Tokenizer, tokens: Sequence[str], *, cautious: bool) -> dict[str, float]:
    old, model = list(scores_of(backend).values()), backend.model
    lowest, scores = lowest_score(old), {}
    for rank, token in enumerate(tokens):
        scores[token] = lowest + _TIE_BREAK * (1 - rank / len(tokens))
        if not cautious:
            old_way = sum(old[piece.id] for piece in model.tokenize(token))
            scores[token] = max(scores[token], old_way + _WINNING_MARGIN)
    return scores


def _producible(backend: Tokenizer, scores: Mapping[str, float]) -> dict[str, float]:
    """Keep the pieces that beat every other way to cut their own text."""
    model = appended(backend, scores, scores=scores).model
    return {token: score for token, score in scores.items() if len(model.tokenize(token)) == 1}


def _sparing_old_text(
    backend: Tokenizer, scores: Mapping[str, float], text: WordCounts, old_text: _OldText
) -> dict[str, float]:
    """Leave out the pieces that re-cut the old text, but for those that the new one needs most.

    Where one is left out, another can take its place in an old word. So this goes in rounds.
    """
    scale = old_text.pieces.counts.sum() / text.counts.sum()
    while True:
        old_uses = _uses(backend, scores, old_text.pieces)
        advantage = _uses(backend, scores, text) * scale / np.maximum(old_uses, 1)
        best_first = np.argsort(-advantage, kind="stable")
        changed_lines = np.empty_like(old_uses)  # at most, by this piece and all better ones
        changed_lines[best_first] = np.cumsum(old_uses[best_first])
        affordable = changed_lines <= _MOST_OLD_LINES_CHANGED * old_text.lines
        stays = (old_uses == 0) | (affordable & (advantage >= _LEAST_ADVANTAGE))
        if stays.all():
            return dict(scores)
        scores = {token: scores[token] for token, ok in zip(scores, stays, strict=True) if ok}


def _uses(backend: Tokenizer, scores: Mapping[str, float], text: WordCounts) -> Counts:
    """Count how often `text` would use each of the new pieces in `scores`."""
    model = Tokenizer(appended(backend, scores, scores=scores).model)
    ids, lengths = encode_texts(model, text.words.to_pylist())
    counts = weighted_counts(lists(ids, np.array(lengths)), text.counts, model.get_vocab_size())
    return counts[len(counts) - len(scores) :]
