"""Extends one of our own vocabularies: its tags, symbols, settings and frequencies.

`growing.py` learns the tokens, as it does for a pretrained checkpoint.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field
from tokenizers import Regex, Tokenizer, pre_tokenizers

from mtvocab._support.arrays import Counts
from mtvocab.codec.decoding import Decoder
from mtvocab.core.backend import any_of, component, steps_of, tags_of
from mtvocab.core.pipeline import (
    build_pre_tokenizer,
    keep_tags_out_of_pieces,
    recognise,
    symbols_of,
)
from mtvocab.core.renumbering import padded_to_size, renumbered
from mtvocab.core.standard import standardise
from mtvocab.core.subwords import WHOLE, appended, is_unigram, require_editable
from mtvocab.core.tags import add_tags, code_of
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import MtvocabError, UsageError, quote
from mtvocab.settings import (
    AUTO_TAGS,
    MAX_VOCAB_SIZE,
    SWITCHED_OFF,
    Options,
    Settings,
    TextSettings,
    check_new_symbols,
    check_number_of_symbols,
    tags_for,
)
from mtvocab.specials import ESCAPE
from mtvocab.training.balance import Balance
from mtvocab.training.growing import GrownBackend, NewText, grow
from mtvocab.training.piece_counts import count_tokens
from mtvocab.training.train import describe_corpus

# The settings that stand for a pipeline that is not ours, which prepares its text itself.
_AS_IT_COMES = {"unicode_form": "none", **SWITCHED_OFF}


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
        return Settings.parse(self.on_top_of(Settings()) | _AS_IT_COMES | reserved).resolved()

    def on_top_of(self, before: Settings) -> dict[str, Any]:
        """Return the settings of `before`, with those for learning changed as asked for."""
        given = self.model_dump(include={"min_frequency", "character_coverage"}, exclude_none=True)
        required = [*before.required_characters, *self.required_characters]
        return dict(before) | given | {"required_characters": required, "exact": self.exact}


def extend(old: Vocabulary, text: NewText, wanted: Extension) -> Vocabulary:
    """Return a vocabulary that has the tokens of `old` under their IDs, and more."""
    require_editable(old.backend)
    settings = _settings(old, wanted, list(text.languages))
    backend = _with_reserved(old.backend, settings)
    size = backend.get_vocab_size() + (wanted.add or 0)
    if text.languages or wanted.required_characters:
        _admit_new_characters(backend)
    grown = grow(backend, text, settings, wanted.add)
    keep_tags_out_of_pieces(backend := standardise(grown.backend))
    return replace(
        renumbered(backend, range(old.backend.get_vocab_size())),
        settings=old.settings and settings.resolved(vocab_size=max(size, backend.get_vocab_size())),
        thinned=old.thinned or grown.thinned,
        note=old.note,
        from_later_release=old.from_later_release,
        token_counts=_frequencies(old, grown, text.progress),
        corpus={**old.corpus, **describe_corpus(text.languages, text.balance)},
    )


def with_symbols(old: Vocabulary, symbols: Sequence[str]) -> Vocabulary:
    """Return `old` with more symbols, as the same vocabulary and not as an edit of it."""
    new = extend(old, NewText({}, Balance()), Extension.parse({"symbols": symbols}))
    return padded_to_size(replace(old, backend=new.backend, settings=new.settings))


def _frequencies(old: Vocabulary, grown: GrownBackend, progress: bool) -> Mapping[str, Counts]:
    """Count the tokens anew if the text includes that of the training; else there are no counts.

    New merges change how the old text is cut, so its old counts are no longer true. Names cannot
    show that a text was given again: `src` can be German one day and French the next. But text
    that includes it has every old token at least as often.
    """
    if not (old.token_counts and grown.pieces and recognise(old.backend)):
        return {}
    given = count_tokens(grown.pieces, old.backend, progress=progress)
    if (np.sum([*given.values()], axis=0) < np.sum([*old.token_counts.values()], axis=0)).any():
        return {}
    return count_tokens(grown.pieces, grown.backend, progress=progress)


def _settings(old: Vocabulary, wanted: Extension, languages: Sequence[str]) -> Settings:
    """Return the old settings with the new ones on top, checked together as for a training."""
    backend, tags = old.backend, list(tags_of(old.backend).values())
    new_tags = wanted.language_tags
    if new_tags == AUTO_TAGS:
        new_tags = tags_for(languages)
        new_tags = tuple(tag for tag in new_tags if code_of(tag) not in map(code_of, tags))
    marker = "suffix" if getattr(backend.model, "end_of_word_suffix", None) else "prefix"
    text = recognise(backend) or TextSettings.parse(_AS_IT_COMES | {"word_marker": marker})
    symbols = [symbol for symbol in symbols_of(backend) if symbol not in new_tags]  # now tags
    reserved = {
        "language_tags": list(dict.fromkeys([*tags, *new_tags])),
        "symbols": list(dict.fromkeys([*symbols, *wanted.symbols])),
    }
    if wanted.symbols:
        check_number_of_symbols(reserved["symbols"])
    values = wanted.on_top_of(old.settings or Settings()) | dict(text) | reserved
    return Settings.parse(values).resolved()


def _with_reserved(old: Tokenizer, settings: Settings) -> Tokenizer:
    """Return a copy with the new tags and symbols, so that the text is split as it will be."""
    tokens = (*settings.language_tags, *settings.symbols)
    backend = standardise(appended(old, tokens, scores=dict.fromkeys(settings.symbols, WHOLE)))
    add_tags(backend, settings.language_tags)
    if recognise(old):
        backend.model.ignore_merges = bool(settings.symbols)
        backend.pre_tokenizer = build_pre_tokenizer(settings)
        return backend
    if set(settings.symbols) <= set(symbols_of(old)):
        return backend
    if not is_unigram(backend):
        backend.model.ignore_merges = True
        steps = [component("pre_tokenizer", step) for step in steps_of(old.pre_tokenizer)]
        isolate = pre_tokenizers.Split(Regex(any_of(settings.symbols)), "isolated")
        backend.pre_tokenizer = pre_tokenizers.Sequence([*steps, isolate])
    _admit_new_characters(backend)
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
    """Remove the step by which a SentencePiece import blots out characters that it lacked."""
    steps = steps_of(backend.normalizer)
    kept = [step for step in steps if step.get("content") != ESCAPE]
    if (is_unigram(backend) or backend.model.fuse_unk) and kept != steps:
        backend.normalizer = component("normalizer", {"type": "Sequence", "normalizers": kept})
