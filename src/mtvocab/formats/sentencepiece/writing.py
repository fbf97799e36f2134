"""Writes one of our vocabularies as a SentencePiece model that cuts text the same way.

`subword_model` builds the model, and has SentencePiece confirm our IDs. SentencePiece merges by
score, so a merge's score is minus its rank. With the suffix marker, spaces follow words (`Hund▁`),
and joining a last character to its space outranks every merge.
"""

import functools
import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sentencepiece
from sentencepiece import sentencepiece_model_pb2 as proto
from tokenizers import Tokenizer

from mtvocab.core.backend import Merge, any_of, merges_of, steps_of, tags_of, tokens_of
from mtvocab.core.pipeline import build_normalizer, recognise
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import MtvocabError, damaged, quote
from mtvocab.formats.agreement import Agreement, Limit, encoder, looking_up, probes_for
from mtvocab.settings import SWITCHED_OFF, Settings, TextSettings
from mtvocab.specials import (
    BYTE_TOKENS,
    ESCAPE,
    SPECIAL_TOKENS,
    TYPED_MARKER,
    UNICODE_WHITESPACE,
    UNK_ID,
    WORD_END,
    WORD_START,
)

Piece = proto.ModelProto.SentencePiece

_SIGNATURE = "mtvocab 1 "  # starts the note in `trainer_spec.model_prefix`
_NUL = ESCAPE + "␀"  # a piece cannot hold the character itself
# fairseq parts its pieces at all that Python counts as whitespace. So in its files, a private
# character stands in for each such space.
SPACE_STAND_INS = {
    space: chr(point)
    for point, space in enumerate(UNICODE_WHITESPACE + "\x1c\x1d\x1e\x1f", 0x10FF00)
}
_HIDING_SPACES = str.maketrans(SPACE_STAND_INS)
_SHOWING_SPACES = str.maketrans({new: space for space, new in SPACE_STAND_INS.items()})


# Every plane that has characters, but for NUL, surrogates and the two planes for private use.
_RANGES = (range(1, 0xD800), range(0xE000, 0x33480), range(0xE0000, 0xE01F0))
_BLOCK_SIZE = 256  # marks this close together belong to one script, and so can meet
_ACCENTS = range(0x300, 0x370)  # the combining marks of Latin, Greek and Cyrillic
_FULLWIDTH_LATIN = range(0xFF21, 0xFF5B)
_HALFWIDTH_KANA, _HALFWIDTH_VOICE_MARKS = range(0xFF66, 0xFF9E), "\uff9e\uff9f"
# The settings that change characters. The rules are cached by these alone.
_NORMALISING = {"unicode_form", "lowercase", "keep_unicode_spaces", "escapes_marker"}
_ONLY_WARNINGS = 1  # a log level of SentencePiece

_MARKER_IN_TEXT = Limit(
    f"text that holds {WORD_START!r}",
    "SentencePiece does not tell it from its own word marker as mtvocab does",
    lambda line: WORD_START in line,
)
_NUL_IN_TEXT = Limit(
    "text that holds the NUL character",
    "no piece of SentencePiece can hold it",
    lambda line: "\0" in line,
)


@dataclass(frozen=True)
class SubwordModel:
    """Holds a SentencePiece model that cuts text as one of our vocabularies does."""

    settings: TextSettings
    pieces: tuple[str, ...]  # our tokens in ID order, as the model spells them
    proto: bytes  # the model's file


def subword_model(
    vocabulary: Vocabulary, toolkit: str, *, fillers: bool, hide_spaces: bool = False
) -> SubwordModel:
    """Build a model whose pieces lead to our IDs, and have SentencePiece itself confirm that.

    `toolkit` is the name for messages. SentencePiece fuses a run of unknown characters into one
    piece. With `fillers` the model knows every character, so they stay apart, and a toolkit that
    looks pieces up in a vocabulary of its own makes each one `<unk>`, as we do. Without, the
    model's own IDs are ours, for text without `<unk>`. With `hide_spaces`, no piece holds a space.
    """
    backend, settings = vocabulary.backend, _exportable_settings(vocabulary, toolkit)
    tokens = tokens_of(backend)
    pieces = tuple(to_piece(token, settings) for token in tokens)
    pieces = tuple(map(without_spaces, pieces)) if hide_spaces else pieces
    extra = characters(settings) if fillers and not settings.byte_fallback else ()
    proto = _build_model(settings, tokens, merges_of(backend), extra, hide_spaces=hide_spaces)

    processor = sentencepiece.SentencePieceProcessor(model_proto=proto)
    ids = {piece: id_ for id_, piece in enumerate(pieces)}
    theirs = looking_up(processor.encode_as_pieces, ids, UNK_ID) if fillers else processor.encode
    limits = sentencepiece_limits(backend, fuses_unknowns=not fillers)
    agreement = Agreement(encoder(backend), theirs, limits).probe(probes_for(backend))
    if agreement.differing:
        line, our_ids, their_ids = agreement.examples[0]
        raise MtvocabError(
            f"{toolkit} would encode {quote(line)} as {their_ids}, not as "
            f"{our_ids}. SentencePiece cannot reproduce merges that were edited or "
            "reordered; export a tokenizer that mtvocab trained."
        )
    return SubwordModel(settings, pieces, proto)


def _exportable_settings(vocabulary: Vocabulary, toolkit: str) -> TextSettings:
    """Return the text settings of `vocabulary`, or refuse one that they do not fully describe."""
    backend = vocabulary.backend
    settings = recognise(backend)
    if settings is None:
        steps = [*steps_of(backend.normalizer), *steps_of(backend.pre_tokenizer)]
        names = ", ".join(dict.fromkeys(step["type"] for step in steps)) or "nothing"
        raise MtvocabError(
            f"{toolkit} cannot be given this pipeline: it is a {type(backend.model).__name__} "
            f"model that prepares text in a way of its own (with {names}). Export a tokenizer "
            "that mtvocab trained; for an imported one, keep using the files it came from."
        )
    added = {token.content for token in backend.get_added_tokens_decoder().values()}
    if extra := sorted(added.difference(settings.reserved_tokens)):
        raise MtvocabError(
            f"{toolkit} cannot reproduce the added tokens {quote(extra)}. "
            "Give them to `train` or `extend` as symbols or language_tags instead."
        )
    return settings


def sentencepiece_limits(backend: Tokenizer, *, fuses_unknowns: bool) -> list[Limit]:
    """Return the limits of a model that stands for `backend`.

    `fuses_unknowns` is true of a model that lacks some characters and has no byte fallback.
    """
    limits = [_MARKER_IN_TEXT, _NUL_IN_TEXT]
    if tags := tags_of(backend).values():
        touching = re.compile(rf"\S{any_of(tags)}|{any_of(tags)}\S")
        limits.append(
            Limit(
                "a language tag that touches other text",
                "SentencePiece finds a tag by other rules than mtvocab",
                lambda line: bool(touching.search(line)),
            )
        )
    if fuses_unknowns:
        limits.append(
            Limit(
                "text with unknown characters",
                "SentencePiece gives a run of them one <unk>, and mtvocab one for each",
                lambda line: UNK_ID in backend.encode(line, add_special_tokens=False).ids,
            )
        )
    return limits


def to_piece(token: str, settings: TextSettings) -> str:
    """Return a token as SentencePiece, and so an exported vocabulary, spells it.

    >>> to_piece("Hund</w>", TextSettings(word_marker="suffix"))
    'Hund▁'
    """
    is_tag = token in settings.language_tags
    if settings.word_marker == "prefix":
        return WORD_START + token if is_tag else token
    text = token.removesuffix(WORD_END).replace(WORD_START, ESCAPE)
    return text + WORD_START if is_tag or token.endswith(WORD_END) else text


def without_spaces(piece: str) -> str:
    """Return a piece with the stand-ins for its spaces, as fairseq's files spell it."""
    return piece.translate(_HIDING_SPACES)


def from_piece(piece: str, settings: TextSettings) -> str:
    """Return the token that a piece of an exported model stands for."""
    piece = piece.replace(_NUL, "\0").translate(_SHOWING_SPACES)
    if piece.strip(WORD_START) in settings.language_tags:
        return piece.strip(WORD_START)
    if settings.word_marker == "prefix":
        return piece
    return piece.replace(WORD_START, WORD_END).replace(ESCAPE, WORD_START)


def _build_model(
    settings: TextSettings,
    tokens: Sequence[str],
    merges: Sequence[Merge],
    fillers: Iterable[str] = (),
    *,
    hide_spaces: bool = False,
) -> bytes:
    """Return the file of a model whose IDs are those of `tokens`.

    `fillers` follow them: characters that the model knows although the vocabulary lacks them.
    With `hide_spaces`, its pieces have `SPACE_STAND_INS`, which decoding turns back.
    """
    suffix = settings.word_marker == "suffix"
    model = proto.ModelProto()
    ranks = {left + right: rank for rank, (left, right) in reversed(list(enumerate(merges)))}
    kinds = dict.fromkeys(SPECIAL_TOKENS, Piece.CONTROL) | {"<unk>": Piece.UNKNOWN}
    kinds |= dict.fromkeys((*settings.language_tags, *settings.symbols), Piece.USER_DEFINED)
    kinds |= dict.fromkeys(BYTE_TOKENS if settings.byte_fallback else (), Piece.BYTE)

    pieces = {}
    for token in tokens:
        is_character = len(token.removesuffix(WORD_END) if suffix else token) == 1
        reachable = (is_character or token in ranks) and "\0" not in token
        # No text gives a control piece, but it keeps its place.
        kind = kinds.get(token, Piece.NORMAL if reachable else Piece.CONTROL)
        score = -1 - ranks[token] if token in ranks else 0
        pieces[to_piece(token, settings).replace("\0", _NUL)] = score, kind
    for char in fillers:
        pieces.setdefault(char, (0, Piece.NORMAL))
        if suffix and char != WORD_START:
            pieces.setdefault(char + WORD_START, (0, Piece.NORMAL))
    for piece, (score, kind) in pieces.items():
        spelled = without_spaces(piece) if hide_spaces else piece
        model.pieces.add(piece=spelled, score=score, type=kind)

    # A space that is in no piece stays as it is, to fall back to its own bytes.
    known = set("".join(pieces)) if hide_spaces else set()
    stand_ins = {space: new for space, new in SPACE_STAND_INS.items() if space in known}
    model.normalizer_spec.ParseFromString(_normalizer_spec(settings, stand_ins))
    if replaced := stand_ins | ({WORD_START: TYPED_MARKER} if settings.escapes_marker else {}):
        way_back = {new: char for char, new in replaced.items()}
        model.denormalizer_spec.ParseFromString(_compiled(way_back, parts_words=False))

    spec = model.trainer_spec
    spec.model_type = proto.TrainerSpec.BPE
    spec.vocab_size = len(pieces)
    spec.byte_fallback = bool(settings.byte_fallback)
    if settings.split_digits:  # only for people who inspect the model: the pieces enforce it
        spec.split_digits = True
    spec.treat_whitespace_as_suffix = suffix
    spec.pad_id, spec.unk_id, spec.bos_id, spec.eos_id = range(len(SPECIAL_TOKENS))
    spec.pad_piece, spec.unk_piece, spec.bos_piece, spec.eos_piece = SPECIAL_TOKENS
    # An import needs the merges and settings, which it cannot work out from scores and rules.
    note = {"settings": settings.model_dump(mode="json"), "merges": merges}
    spec.model_prefix = _SIGNATURE + json.dumps(note, ensure_ascii=False, separators=(",", ":"))
    return bytes(model.SerializeToString())


def read_note(model: Any, path: Path) -> tuple[TextSettings, list[Merge]] | None:
    """Return the settings and merges of a model that we wrote, or `None` for any other."""
    text = model.trainer_spec.model_prefix
    if not isinstance(text, str) or not text.startswith(_SIGNATURE):
        return None
    try:
        note = json.loads(text.removeprefix(_SIGNATURE))
        merges = [(left, right) for left, right in note["merges"]]
        return TextSettings.part_of(Settings.parse(SWITCHED_OFF | note["settings"])), merges
    except (KeyError, TypeError, ValueError) as error:
        reason = f"its note of settings and merges cannot be read ({error})"
        raise damaged(path, reason, "Upgrade mtvocab, or export again.") from None


def characters(settings: TextSettings | None = None) -> Iterator[str]:
    """Yield every character that can be inside a word."""
    separators = (settings or TextSettings()).word_separators
    return (char for char in map(chr, itertools.chain(*_RANGES)) if char not in separators)


def _normalizer_spec(settings: TextSettings, stand_ins: Mapping[str, str]) -> bytes:
    """Return the serialised `NormalizerSpec` that normalises and parts words as `settings` do.

    Afterwards, it replaces each character of `stand_ins`.

    SentencePiece ships no rules for NFC. Rules rewrite the longest match at each position, so they
    cannot sort any run of marks. Ours cover single characters, compositions and two marks out of
    order. What each becomes is asked of the real normaliser.
    """
    # SentencePiece parts words only at a plain space.
    rules = {space: " " for space in settings.word_separators if space != " "}
    rules |= _rules(TextSettings(**settings.model_dump(include=_NORMALISING)))
    replacing = str.maketrans(dict(stand_ins))
    rules = {**stand_ins, **{text: new.translate(replacing) for text, new in rules.items()}}
    # Tags escape normalisation. The longest rule wins, but a rule has to change something.
    rules |= {tag: " " + tag for tag in settings.language_tags if not rules.keys().isdisjoint(tag)}
    return _compiled(rules, parts_words=True)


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
