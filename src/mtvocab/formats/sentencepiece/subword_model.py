"""The SentencePiece model that an export ships, checked against our IDs before it is written."""

from dataclasses import dataclass

import sentencepiece

from mtvocab.core.backend import merges_of, steps_of, tokens_of
from mtvocab.core.pipeline import recognise
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.agreement import Agreement, Encode, encoder
from mtvocab.formats.probes import probes_for
from mtvocab.formats.sentencepiece.limits import sentencepiece_limits
from mtvocab.formats.sentencepiece.rules import characters
from mtvocab.formats.sentencepiece.writing import build_model, to_piece, without_spaces
from mtvocab.settings import TextSettings
from mtvocab.specials import UNK_ID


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
    proto = build_model(settings, tokens, merges_of(backend), extra, hide_spaces=hide_spaces)

    processor = sentencepiece.SentencePieceProcessor(model_proto=proto)
    theirs = _looking_up(processor, pieces) if fillers else processor.encode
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


def _looking_up(processor: sentencepiece.SentencePieceProcessor, pieces: tuple[str, ...]) -> Encode:
    """Return a function that cuts with `processor`, and numbers by the place in `pieces`."""
    ids = {piece: id_ for id_, piece in enumerate(pieces)}

    def encode(lines: list[str]) -> list[list[int]]:
        rows = processor.encode(lines, out_type=str)
        return [[ids.get(piece, UNK_ID) for piece in row] for row in rows]

    return encode
