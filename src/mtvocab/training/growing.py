"""Learns new tokens from text, for any BPE or unigram model. Every old token keeps its ID.

The method is continued training (Purason, Chizhov, Yamshchikov and Fishel, 2025): the new text is
cut with the old model, `BpeTrainer` takes each token for a character, and its merges follow the
old ones. So every new token can be produced, which appending a second vocabulary cannot promise.

New tokens also apply to old text, which the model then reads in a way that it has never seen. So
more merges are learned than are needed, and `_harmless` leaves out those that the old languages
would use. `_choose_merges` then picks among the rest for BPE, and `_choose_pieces` turns them into
the scored pieces of a unigram model.
"""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field
from tokenizers import Tokenizer, pre_tokenizers

from mtvocab._support.arrays import Counts, WordCounts, lists
from mtvocab.codec.bulk import weighted_counts
from mtvocab.codec.piece_encoder import PieceEncoder, encode_texts
from mtvocab.codec.splitter import AnySplitter, ForeignSplitter, Splitter
from mtvocab.core.backend import Merge, merges_of, shallow_copy, tokens_of, with_tokens
from mtvocab.core.pipeline import recognise
from mtvocab.core.subwords import appended, is_unigram, lowest_score, scores_of, unknown_id
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.settings import MAX_VOCAB_SIZE, SWITCHED_OFF, Options, Settings, check_new_symbols
from mtvocab.specials import BYTE_LIKE, ESCAPE, WORD_START
from mtvocab.training import merging
from mtvocab.training.counting import Balance, LanguageCounts, count_block, summed
from mtvocab.training.merging import merge_pieces, weighted_pieces
from mtvocab.training.pieces import END, Alphabet, PieceCounts, count_characters
from mtvocab.training.scripts import PART_OF_A_CHARACTER, letters_by_script, scripts_of, texts_of

# The settings that stand for a pipeline that is not ours, which prepares its text itself.
AS_IT_COMES = {"unicode_form": "none", **SWITCHED_OFF}

_FIRST_STAND_IN = 0xE000  # past the surrogates
_MOST_STAND_INS = 0x110000 - _FIRST_STAND_IN
# Not every merge can be used. So more are learned, and more again if too few were good.
_CANDIDATES_PER_PIECE = (3, 12, 48)
_WINNING_MARGIN = 1.0  # by which a new unigram piece scores above the old pieces that it replaces
_TIE_BREAK = 0.5  # the most that a frequent piece scores above a rare one
_MOST_OLD_LINES_CHANGED = 0.01
_LEAST_ADVANTAGE = 100  # how many times as frequent in the new text as in the old a piece must be
_LEAST_SHARE_OF_A_TEXT = 0.2  # of its letters, for a script to be more than that of some names
_LEAST_SHARE_OF_A_VOCABULARY = 0.05  # of its letters, for a script to be one that the model knows
_JUDGED_WORDS = 20_000  # of each language, and tokens of the vocabulary, to tell their scripts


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
    old_text, wanted = _old_text(text.old_lines, splitter), 0 if only_free else room
    words = {name: _some_words(each) for name, each in text.languages.items()}
    old, alphabet = backend, _TokensAsCharacters(backend)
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
        tokens = _harmless(["".join(merge) for merge in candidates], old, words)
        if is_unigram(old):
            scores = _choose_pieces(old, tokens, sample, old_text, wanted, free)
            backend = appended(old, scores, scores=scores)
        else:
            merges = _choose_merges(old, candidates, set(tokens), sample, old_text)[:room]
            backend = _with_merges(old, merges)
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
    return merging.thin(language.words, total // _JUDGED_WORDS + 1)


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
        ids = self.encode(pieces)
        text = self._code_points[ids.values.to_numpy()].tobytes().decode("utf-32-le")
        return [text[start:stop] for start, stop in itertools.pairwise(ids.offsets.to_pylist())]

    def spell(self, token: str) -> str:
        return "".join(self._tokens[ord(char) - _FIRST_STAND_IN] for char in token)

    def encode(self, pieces: pa.Array) -> pa.ListArray:
        """Cut pieces, as training holds them, with the model."""
        if getattr(self._backend.model, "end_of_word_suffix", None):
            # This is `cut_part_of_word` for many pieces: those that go on get the dummy ending.
            with_dummy = pc.binary_join_element_wise(pieces, ESCAPE, "")
            pieces = pc.replace_substring(with_dummy, END + ESCAPE, "")
        if recognise(self._backend):
            return PieceEncoder(self._backend).encode(pieces)
        ids, lengths = encode_texts(Tokenizer(self._backend.model), pieces.to_pylist())
        return lists(ids, np.array(lengths))


# Sparing the old languages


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


def _harmless(
    candidates: Sequence[str], backend: Tokenizer, words: Mapping[str, WordCounts]
) -> list[str]:
    """Leave out the tokens that would re-cut old text, as far as one can tell without seeing any.

    Numbers are the same in every language, so where the vocabulary has only single digits, they
    stay single. And in a text of another script, what is in the vocabulary's own scripts or has no
    letters is names and punctuation, which the old languages have too.
    """
    added = {token.content for token in backend.get_added_tokens_decoder().values()}
    old = texts_of((token for token in tokens_of(backend) if token not in added), backend)
    single_digits = "1" in old and not any(map(re.compile("[0-9]{2}").search, old))

    known = letters_by_script((text, 1) for text in old[:: len(old) // _JUDGED_WORDS + 1])
    given = set[str]()
    for sample, counts in words.values():
        letters = letters_by_script(zip(sample.to_pylist(), counts.tolist(), strict=True))
        given |= {s for s, n in letters.items() if n >= _LEAST_SHARE_OF_A_TEXT * letters.total()}
    is_another_script = given and known and known.most_common(1)[0][0] not in given
    spared = {s for s, n in known.items() if n >= _LEAST_SHARE_OF_A_VOCABULARY * known.total()}

    def is_harmless(text: str) -> bool:
        if single_digits and any(map(str.isdecimal, text)) and len(text) > 1:
            return False
        is_new = PART_OF_A_CHARACTER in text or not scripts_of(text) <= spared - given
        return is_new or not is_another_script

    return list(itertools.compress(candidates, map(is_harmless, texts_of(candidates, backend))))


def _affordable(
    uses: Counts, old_uses: Counts, text: WordCounts, old_text: _OldText
) -> NDArray[np.bool_]:
    """Say which tokens can stay: those that the old text does not use, and a few that it does.

    The few are those that the new text needs most, as long as they change 1% of the old lines.
    """
    scale = old_text.pieces.counts.sum() / text.counts.sum()
    advantage = uses * scale / np.maximum(old_uses, 1)
    best_first = np.argsort(-advantage, kind="stable")
    changed_lines = np.empty_like(old_uses)  # at most, by this token and all better ones
    changed_lines[best_first] = np.cumsum(old_uses[best_first])
    within_budget = changed_lines <= _MOST_OLD_LINES_CHANGED * old_text.lines
    return (old_uses == 0) | (within_budget & (advantage >= _LEAST_ADVANTAGE))


# The merges of a BPE model


def _choose_merges(
    backend: Tokenizer,
    candidates: Sequence[Merge],
    harmless: Collection[str],
    text: WordCounts,
    old_text: _OldText | None,
) -> list[Merge]:
    """Return those of `candidates` that make a harmless token, and that the old text can afford.

    New merges come after all the old ones. So old text changes only where two of its tokens stand
    side by side that together spell a new one.
    """
    known = backend.get_vocab()
    merges = _buildable([merge for merge in candidates if "".join(merge) in harmless], known)
    if old_text is None or not merges:
        return merges
    neighbours = _neighbours(backend, old_text.pieces)
    old_uses = np.array([neighbours["".join(merge)] for merge in merges])

    grown = appended(backend, map("".join, merges), merges)
    ids, rows = grown.get_vocab(), _TokensAsCharacters(grown).encode(text.words)
    uses = weighted_counts(rows, text.counts, len(ids))
    for left, right in reversed(merges):  # a token is also used on the way to longer ones
        np.add.at(uses, [ids[left], ids[right]], uses[ids[left + right]])
    stays = _affordable(uses[-len(merges) :], old_uses, text, old_text)
    return _buildable(list(itertools.compress(merges, stays)), known)


def _buildable(merges: Sequence[Merge], known: Collection[str]) -> list[Merge]:
    """Keep the merges whose parts are `known`, or are made by an earlier merge that is kept.

    >>> _buildable([("a", "b"), ("bc", "a"), ("ab", "c")], known={"a", "b", "c"})
    [('a', 'b'), ('ab', 'c')]
    """
    made, kept = set(known), []
    for merge in merges:
        if made.issuperset(merge):
            made.add("".join(merge))
            kept.append(merge)
    return kept


def _neighbours(backend: Tokenizer, pieces: WordCounts) -> Counter[str]:
    """Count what each two tokens spell that stand side by side in one of the pieces."""
    words, counts = summed([pieces])
    if getattr(backend.model, "end_of_word_suffix", None):
        words = pc.binary_join_element_wise(words, END, "")
    tokens, found = tokens_of(backend), Counter[str]()
    rows = _TokensAsCharacters(backend).encode(words).to_pylist()
    for ids, count in zip(rows, counts.tolist(), strict=True):
        for left, right in itertools.pairwise(ids):
            found[tokens[left] + tokens[right]] += count
    return found


def _with_merges(backend: Tokenizer, merges: Sequence[Merge]) -> Tokenizer:
    """Return a copy with the tokens of `merges`, and with merges of the kind that it has.

    A model that was converted from SentencePiece or tiktoken lists every split of each token, since
    those libraries join any two tokens that spell a third. With the new splits too, it goes on
    agreeing with them.
    """
    grown = appended(backend, map("".join, merges), merges)
    made = list(map("".join, merges_of(grown)))
    if recognise(backend) or backend.model.end_of_word_suffix or len(set(made)) == len(made):
        return grown
    ids, old = grown.get_vocab(), backend.get_vocab()
    splits = ((token[:cut], token[cut:]) for token in set(made) for cut in range(1, len(token)))
    new = [(a, b) for a, b in splits if a in ids and b in ids and not old.keys() >= {a, b, a + b}]
    rank = {token: rank for rank, token in reversed(list(enumerate(made)))}
    ranked = {merge: rank[merge[0] + merge[1]] for merge in sorted(new)}
    ranked |= {merge: rank for rank, merge in enumerate(merges_of(grown))}
    return with_tokens(grown, tokens_of(grown), sorted(ranked, key=ranked.__getitem__))


# The pieces of a unigram model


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
    while True:
        uses, old_uses = (_uses(backend, scores, each) for each in (text, old_text.pieces))
        stays = _affordable(uses, old_uses, text, old_text)
        if stays.all():
            return dict(scores)
        scores = {token: scores[token] for token, ok in zip(scores, stays, strict=True) if ok}


def _uses(backend: Tokenizer, scores: Mapping[str, float], text: WordCounts) -> Counts:
    """Count how often `text` would use each of the new pieces in `scores`."""
    model = Tokenizer(appended(backend, scores, scores=scores).model)
    ids, lengths = encode_texts(model, text.words.to_pylist())
    counts = weighted_counts(lists(ids, np.array(lengths)), text.counts, model.get_vocab_size())
    return counts[len(counts) - len(scores) :]
