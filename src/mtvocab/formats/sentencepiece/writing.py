"""Writes one of our tokenizers as a SentencePiece model that cuts text the same way.

SentencePiece merges by score, so a merge's score is minus its rank. With the suffix marker, spaces
follow words (`Hund▁`), and joining a last character to its space outranks every merge.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from sentencepiece import sentencepiece_model_pb2 as proto

from mtvocab.core.backend import Merge
from mtvocab.errors import damaged
from mtvocab.formats.sentencepiece.rules import denormalizer_spec, normalizer_spec
from mtvocab.settings import SWITCHED_OFF, Settings, TextSettings
from mtvocab.specials import (
    BYTE_TOKENS,
    ESCAPE,
    SPECIAL_TOKENS,
    TYPED_MARKER,
    UNICODE_WHITESPACE,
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


def build_model(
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
    model.normalizer_spec.ParseFromString(normalizer_spec(settings, stand_ins))
    if replaced := stand_ins | ({WORD_START: TYPED_MARKER} if settings.escapes_marker else {}):
        model.denormalizer_spec.ParseFromString(denormalizer_spec(replaced))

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
