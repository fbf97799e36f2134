"""The SentencePiece model that an export ships, checked against our IDs before it is written."""

from dataclasses import dataclass

import sentencepiece

from mtvocab.core.backend import describe, merges_of, tags_of, tokens_of
from mtvocab.core.pipeline import recognise, symbols_of
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import MtvocabError, quote, warn
from mtvocab.formats.probes import probe_lines
from mtvocab.formats.sentencepiece.rules import characters
from mtvocab.formats.sentencepiece.writing import build_model, to_piece
from mtvocab.settings import TextSettings
from mtvocab.specials import UNK_ID


@dataclass(frozen=True)
class SubwordModel:
    settings: TextSettings
    pieces: tuple[str, ...]  # our tokens in ID order, as the model spells them
    proto: bytes


def subword_model(vocabulary: Vocabulary, toolkit: str, *, fillers: bool) -> SubwordModel:
    """A model whose pieces lead to our IDs, or an error. `toolkit` is the name for messages.

    SentencePiece fuses a run of unknown characters into one piece. With `fillers` the model knows
    every character, so they stay apart, and a toolkit that looks pieces up in a vocabulary of its
    own makes each one `<unk>`, as we do. Without, the model's own IDs are ours, for text without
    `<unk>`.
    """
    settings = _reproducible(vocabulary, toolkit)
    tokens = tokens_of(vocabulary.backend)
    extra = characters() if fillers and not settings.byte_fallback else ()
    model = SubwordModel(
        settings,
        tuple(to_piece(token, settings) for token in tokens),
        build_model(settings, tokens, merges_of(vocabulary.backend), extra),
    )
    if any("\0" in token for token in tokens):
        warn(f"SentencePiece cannot hold the NUL character: {toolkit} will segment it differently.")
    _check(vocabulary, model, toolkit, fillers=fillers)
    return model


def probes(vocabulary: Vocabulary) -> list[str]:
    """Lines on which another segmentation would show: hard ones, and every kind of token."""
    backend = vocabulary.backend
    tags = tags_of(backend).values()
    tagged = [f"{tag} a 1 {tag}" for tag in tags]
    marked = [f"{s}a{s} {s}{s}. 1{s}1" for s in symbols_of(backend)]
    return [*probe_lines(tokens_of(backend), tags), *tagged, *marked]


def _reproducible(vocabulary: Vocabulary, toolkit: str) -> TextSettings:
    backend = vocabulary.backend
    settings = recognise(backend)
    if settings is None:
        raise MtvocabError(
            f"{toolkit} cannot be given this pipeline: a {type(backend.model).__name__} model with "
            f"the normaliser {quote(describe(backend.normalizer), 160)} and the pre-tokenizer "
            f"{quote(describe(backend.pre_tokenizer), 160)}. Export a tokenizer that mtvocab "
            "trained; for an imported one, keep using the files it came from."
        )
    added = {token.content for token in backend.get_added_tokens_decoder().values()}
    if extra := sorted(added.difference(settings.reserved_tokens)):
        raise MtvocabError(
            f"{toolkit} cannot reproduce the added tokens {quote(extra)}. "
            "Give them to `train` or `extend` as symbols or language_tags instead."
        )
    return settings


def _check(vocabulary: Vocabulary, model: SubwordModel, toolkit: str, *, fillers: bool) -> None:
    """Do what the toolkit will do, and compare with our IDs."""
    lines = probes(vocabulary)
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.proto)
    if fillers:
        ids = {piece: id_ for id_, piece in enumerate(model.pieces)}
        rows = processor.encode(lines, out_type=str)
        theirs = [[ids.get(piece, UNK_ID) for piece in row] for row in rows]
    else:
        theirs = processor.encode(lines)
    ours = vocabulary.backend.encode_batch_fast(lines, add_special_tokens=False)
    for line, found, encoding in zip(lines, theirs, ours, strict=True):
        if found != encoding.ids and (fillers or UNK_ID not in encoding.ids):
            raise MtvocabError(
                f"Nothing was exported: {toolkit} would encode {quote(line)} as {found}, not as "
                f"{encoding.ids}. SentencePiece cannot reproduce merges that were edited or "
                "reordered; export a tokenizer that mtvocab trained."
            )
