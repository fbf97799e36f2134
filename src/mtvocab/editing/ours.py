"""Reads and writes a tokenizer of our own two classes, for an edit.

Beside its tokens, such a tokenizer has settings and frequencies, which follow the edit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from tokenizers import Regex, Tokenizer, pre_tokenizers

from mtvocab._support.arrays import Counts
from mtvocab.codec.bulk import words_are_independent
from mtvocab.codec.decoding import Decoder
from mtvocab.core.backend import any_of, component, steps_of, tags_of
from mtvocab.core.pipeline import (
    add_tags,
    build_pre_tokenizer,
    code_of,
    keep_tags_out_of_pieces,
    recognise,
    symbols_of,
)
from mtvocab.core.standard import standardise
from mtvocab.core.subwords import WHOLE, appended, is_unigram, require_editable
from mtvocab.core.vocabulary import (
    Role,
    TokenizerData,
    Vocabulary,
    edited,
    padded_to_size,
    renumbered,
    role_to_edit,
    without,
)
from mtvocab.errors import MtvocabError, quote
from mtvocab.opening import Opened, of_ours
from mtvocab.settings import AUTO_TAGS, Settings, TextSettings, check_number_of_symbols, tags_for
from mtvocab.specials import ESCAPE
from mtvocab.training.counting import Balance
from mtvocab.training.growing import AS_IT_COMES, Extension, Grown, NewText, Plan, grow
from mtvocab.training.pieces import count_tokens
from mtvocab.training.shrinking import Dropped, Inventory
from mtvocab.training.train import describe_corpus


def check(old: Opened, side: Role | None) -> None:
    """Refuse separate vocabularies without a `side`, and a vocabulary of words."""
    require_editable(vocabulary(old, side).backend)


def plan(old: Opened, side: Role | None, text: NewText, wanted: Extension) -> Plan:
    """Build the new tags and symbols into the pipeline, so the text is split as it will be."""
    before = vocabulary(old, side)
    settings = _settings(before, wanted, list(text.languages))
    backend = _with_reserved(before.backend, settings)
    if text.languages or wanted.required_characters:
        _admit_new_characters(backend)
    return Plan(text, settings, [backend], wanted.add)


def extended(old: Opened, side: Role | None, plan: Plan, grown: Sequence[Grown]) -> Opened:
    """Return the tokenizer with the grown vocabulary, its settings and its frequencies."""
    before, text = vocabulary(old, side), plan.text
    keep_tags_out_of_pieces(backend := standardise(grown[0].backend))
    size = max(plan.backends[0].get_vocab_size() + (plan.add or 0), backend.get_vocab_size())
    after = replace(
        renumbered(backend, range(before.backend.get_vocab_size())),
        settings=before.settings and plan.settings.resolved(vocab_size=size),
        thinned=before.thinned or grown[0].thinned,
        note=before.note,
        from_later_release=before.from_later_release,
        token_counts=_frequencies(before, grown[0], text.progress),
        corpus={**before.corpus, **describe_corpus(text.languages, text.balance)},
    )
    return of_ours(with_vocabulary(old, side, after))


def inventory(old: Opened, side: Role | None) -> Inventory:
    """Describe the vocabulary. The characters that its training required must stay."""
    before, encoder, needed = vocabulary(old, side), old.of(side or "src"), set[str]()
    if settings := before.settings:
        required = settings.normalized("".join(settings.required_characters))
        suffix = before.backend.model.end_of_word_suffix or ""
        needed = {*required, *(character + suffix for character in required)}
    by_word = words_are_independent(before.backend)
    return Inventory(encoder.tokens, [before.backend], needed, encoder.encode, by_word)


def shrunk(
    old: Opened, side: Role | None, dropped: Dropped, counts: Mapping[str, Counts]
) -> Opened:
    """Return the tokenizer without the dropped tokens, and with `counts` as its frequencies."""
    # Where a token in use is gone, its parts can join their neighbours: the counts would be untrue.
    before = replace(vocabulary(old, side), token_counts=counts if dropped.lossless else {})
    ids = old.of(side or "src").ids
    after = without(before, [ids[token] for token in dropped.tokens])
    settings = after.settings and after.settings.resolved(vocab_size=after.backend.get_vocab_size())
    return of_ours(with_vocabulary(old, side, replace(after, settings=settings)))


def vocabulary(opened: Opened, side: Role | None) -> Vocabulary:
    """Return the vocabulary that is edited."""
    data = opened.as_ours("This edit")
    return data.of(role_to_edit(data, side))


def with_vocabulary(opened: Opened, side: Role | None, new: Vocabulary) -> TokenizerData:
    """Return the tokenizer's data with `new` in place of the vocabulary that is edited."""
    return edited(opened.as_ours("This edit"), side or "src", new)


def with_symbols(old: Vocabulary, symbols: Sequence[str]) -> Vocabulary:
    """Return `old` with more symbols, as the same vocabulary and not as an edit of it."""
    check(opened := of_ours(TokenizerData(old)), None)
    planned = plan(opened, None, NewText({}, Balance()), Extension.parse({"symbols": symbols}))
    new = vocabulary(extended(opened, None, planned, grow(planned)), None)
    return padded_to_size(replace(old, backend=new.backend, settings=new.settings))


def _frequencies(old: Vocabulary, grown: Grown, progress: bool) -> Mapping[str, Counts]:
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
    text = recognise(backend) or TextSettings.parse(AS_IT_COMES | {"word_marker": marker})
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
    """Return a copy with the new tags and symbols, or refuse a symbol that would not stay whole."""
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
