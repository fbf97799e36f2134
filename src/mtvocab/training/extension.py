"""Add to a vocabulary, and keep every ID.

The method is continued training (Purason, Chizhov, Yamshchikov and Fishel, 2025): the new text is
cut with the old merges, `BpeTrainer` takes each token for a character, and its merges follow the
old ones. So every new token can be produced, which appending a second vocabulary cannot promise.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from tokenizers import Regex, Tokenizer, pre_tokenizers

from mtvocab._support.arrays import Counts
from mtvocab.codec.decoding import Decoder
from mtvocab.codec.piece_encoder import PieceEncoder
from mtvocab.codec.splitter import ForeignSplitter, Splitter
from mtvocab.core.backend import (
    any_of,
    component,
    merges_of,
    steps_of,
    tags_of,
    tokens_of,
    with_tokens,
)
from mtvocab.core.pipeline import build_pre_tokenizer, recognise, symbols_of
from mtvocab.core.renumbering import renumbered, require_editable
from mtvocab.core.standard import standardise
from mtvocab.core.tags import add_tags, code_of
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.settings import AUTO_TAGS, MAX_VOCAB_SIZE, Options, Settings, TextSettings, tags_for
from mtvocab.specials import BYTE_LIKE, ESCAPE, UNK_ID
from mtvocab.training.alphabet import Alphabet, count_characters
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.merging import merge_pieces, weighted_pieces
from mtvocab.training.piece_counts import END, count_tokens
from mtvocab.training.train import describe_corpus

_FIRST_STAND_IN = 0xE000  # past the surrogates
_MOST_STAND_INS = 0x110000 - _FIRST_STAND_IN


class Extension(Options):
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


def extend(
    old: Vocabulary,
    languages: Mapping[str, LanguageCounts],
    wanted: Extension,
    balance: Balance,
    *,
    progress: bool = False,
) -> Vocabulary:
    require_editable(old.backend)
    settings = _settings(old, wanted, list(languages))
    if not (languages or wanted.language_tags or wanted.symbols or wanted.required_characters):
        raise UsageError("There is nothing to add. Give text, language_tags or symbols.")
    if wanted.add and not languages:
        raise UsageError("add counts the tokens that text brings, so it needs text.")

    backend = _with_reserved(old.backend, settings)
    size = backend.get_vocab_size() + (wanted.add or 0)
    if languages or wanted.required_characters:
        _admit_new_characters(backend)
    ours = recognise(backend)
    splitter = Splitter(ours) if ours else ForeignSplitter(backend)
    by_language, pieces = weighted_pieces(languages, settings, splitter, balance, progress=progress)
    counts = count_characters(pieces)
    alphabet = Alphabet(counts, settings, needs_text=bool(languages))
    backend = _appended(backend, _new_characters(backend, alphabet, wanted))

    thinned, room = False, size - backend.get_vocab_size()
    settings = settings.resolved(vocab_size=max(size, backend.get_vocab_size()))
    if room > 0:
        merges, thinned = merge_pieces(
            pieces,
            _Tokens(backend),
            settings,
            characters=int(counts.sum()),
            room=room,
            known=backend.get_vocab(),
            progress=progress,
        )
        backend = _appended(backend, ["".join(merge) for merge in merges], merges)
        if len(merges) < 0.9 * room:
            warn(
                f"The text gave only {len(merges):,} of the {room:,} merges asked for: no other "
                f"pair occurs min_frequency ({settings.min_frequency}) times. Add text, or fewer."
            )

    # New merges change how the old text is cut, so only text that was given again can be counted.
    recounted = old.token_counts and old.token_counts.keys() <= languages.keys() - {"text"}
    counted = by_language if recounted and ours else {}
    return replace(
        renumbered(backend, range(old.backend.get_vocab_size())),
        settings=old.settings and settings,
        thinned=old.thinned or thinned,
        note=old.note,
        token_counts=count_tokens(counted, backend, progress=progress),
        corpus={**old.corpus, **describe_corpus(languages, balance)},
    )


def _settings(old: Vocabulary, wanted: Extension, languages: Sequence[str]) -> Settings:
    """The old settings with the new ones on top, checked together as for a training."""
    backend, tags = old.backend, list(tags_of(old.backend).values())
    new_tags = wanted.language_tags
    if new_tags == AUTO_TAGS:
        new_tags = tags_for(languages)
        new_tags = tuple(tag for tag in new_tags if code_of(tag) not in map(code_of, tags))
    suffix = {"word_marker": "suffix"} if backend.model.end_of_word_suffix else {}
    text = recognise(backend) or TextSettings.parse({"unicode_form": "none", **suffix})
    before = old.settings or Settings()
    given = {"min_frequency": wanted.min_frequency, "character_coverage": wanted.character_coverage}
    values: dict[str, Any] = dict(before) | dict(text)
    return Settings.parse(
        values
        | {key: getattr(before, key) if value is None else value for key, value in given.items()}
        | {
            "language_tags": list(dict.fromkeys([*tags, *new_tags])),
            "symbols": list(dict.fromkeys([*symbols_of(backend), *wanted.symbols])),
            "required_characters": [*before.required_characters, *wanted.required_characters],
            "exact": wanted.exact,
        }
    )


def _appended(
    backend: Tokenizer, tokens: Sequence[str], merges: Sequence[tuple[str, str]] = ()
) -> Tokenizer:
    everything = list(dict.fromkeys([*tokens_of(backend), *tokens]))
    return standardise(with_tokens(backend, everything, [*merges_of(backend), *merges]))


def _with_reserved(old: Tokenizer, settings: Settings) -> Tokenizer:
    """With the new tags and symbols, so that the text is split as it will be."""
    backend = _appended(old, [*settings.language_tags, *settings.symbols])
    add_tags(backend, settings.language_tags)
    if list(settings.symbols) == symbols_of(old):
        return backend
    backend.model.ignore_merges = True
    if recognise(old):
        backend.pre_tokenizer = build_pre_tokenizer(settings)
        return backend

    steps = [component("pre_tokenizer", step) for step in steps_of(old.pre_tokenizer)]
    isolate = pre_tokenizers.Split(Regex(any_of(settings.symbols)), "isolated")
    backend.pre_tokenizer = pre_tokenizers.Sequence([*steps, isolate])
    decoder = Decoder(backend)
    for symbol in settings.symbols:
        ids = backend.encode(text := f"{symbol}{symbol} {symbol}").ids
        whole = [backend.id_to_token(id_) for id_ in ids].count(symbol) == 3
        if not whole or decoder.decode_rows([ids]) != [text]:
            raise MtvocabError(
                f"This imported pipeline changes or splits {quote(symbol)} before it could be a "
                "symbol. Respell it, or train a vocabulary with symbols=[...]."
            )
    return backend


def _admit_new_characters(backend: Tokenizer) -> None:
    """A SentencePiece import can have a normaliser that blots out what the old model lacked."""
    steps = steps_of(backend.normalizer)
    kept = [step for step in steps if step.get("content") != ESCAPE]
    if backend.model.fuse_unk and kept != steps:
        backend.normalizer = component("normalizer", {"type": "Sequence", "normalizers": kept})


def _new_characters(backend: Tokenizer, alphabet: Alphabet, wanted: Extension) -> list[str]:
    """They come first: a merge could not reach across an `<unk>`."""
    spelled = (alphabet.spell(char) for char in alphabet.characters if char != ESCAPE)
    new = [token for token in spelled if backend.token_to_id(token) is None]
    if wanted.add and len(new) > wanted.add:
        raise MtvocabError(
            f"add {wanted.add} is too small: the text has {len(new):,} new characters. Add at "
            "least that many, or lower character_coverage (0.9995 suits Chinese and Japanese)."
        )
    return new


class _Tokens:
    """An alphabet for the trainer in which a character stands in for each token."""

    def __init__(self, backend: Tokenizer) -> None:
        self._backend, self._tokens = backend, tokens_of(backend)
        if len(self._tokens) > _MOST_STAND_INS:
            raise MtvocabError(f"A vocabulary of over {_MOST_STAND_INS:,} tokens cannot grow.")
        points: Counts = np.arange(len(self._tokens)) + _FIRST_STAND_IN
        # What is no text becomes a space, so that no merge reaches across it.
        is_byte = [bool(BYTE_LIKE.fullmatch(token)) for token in self._tokens]
        points[is_byte] = points[UNK_ID] = ord(" ")
        self._code_points = points.astype(np.uint32)
        self.characters = [chr(point) for point in points.tolist() if point != ord(" ")]

    def for_trainer(self, pieces: pa.Array) -> list[str]:
        if self._backend.model.end_of_word_suffix:
            # The model ends every piece with the suffix, so one that goes on gets a dummy ending.
            pieces = pc.replace_substring(
                pc.binary_join_element_wise(pieces, ESCAPE, ""), END + ESCAPE, ""
            )
        ids = PieceEncoder(self._backend).encode(pieces)
        text = self._code_points[ids.values.to_numpy()].tobytes().decode("utf-32-le")
        ends = ids.offsets.to_pylist()
        return [text[start:stop] for start, stop in itertools.pairwise(ends)]

    def spell(self, token: str) -> str:
        return "".join(self._tokens[ord(char) - _FIRST_STAND_IN] for char in token)
