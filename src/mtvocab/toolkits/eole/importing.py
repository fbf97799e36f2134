"""An EOLE vocabulary as one of our tokenizers, with the way back to EOLE's IDs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import Field

from mtvocab.core.backend import tags_of
from mtvocab.core.renumbering import renumbered
from mtvocab.core.tags import add_tags
from mtvocab.core.vocabulary import Role, TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.formats.vocabulary_rows import from_rows
from mtvocab.settings import TextSettings
from mtvocab.specials import SPECIAL_TOKENS, UNK_ID, WORD_START
from mtvocab.toolkits.eole import transforms
from mtvocab.toolkits.eole.config import Config, is_config, read_config
from mtvocab.toolkits.eole.numbering import Numbering, numbering
from mtvocab.toolkits.eole.vocab_file import (
    EOLE_MAX_SIZE,
    eole_order,
    read_eole_vocab,
    specials_in_use,
)
from mtvocab.toolkits.interface import Importer


class EoleImporter(Importer):
    """What a bare vocabulary file does not say. A config or a trained model says it all."""

    model: Path | None = Field(None, description="subword-nmt codes or a SentencePiece model")
    min_frequency: int = Field(0, ge=0, description="EOLE's src_words_min_frequency")
    vocab_size: int | None = Field(None, gt=4, description="EOLE's src_vocab_size (default: all)")
    tgt_vocab: Path | None = Field(None, description="a separate target vocabulary")
    tgt_model: Path | None = Field(None, description="its model (default: the source's)")
    tgt_min_frequency: int = Field(0, ge=0, description="EOLE's tgt_words_min_frequency")
    tgt_vocab_size: int | None = Field(None, gt=4, description="EOLE's tgt_vocab_size")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_config(path)

    def convert(self, path: Path) -> TokenizerData:
        if is_config(path):
            return self._from_config(read_config(path))
        if not self.tgt_vocab and (self.tgt_model or self.tgt_min_frequency or self.tgt_vocab_size):
            raise UsageError("The target's options need a target vocabulary: give tgt_vocab.")
        source = _from_file(path, self.model, self.min_frequency, self.vocab_size)
        if not self.tgt_vocab:
            return TokenizerData(source)
        model = self.tgt_model or self.model
        target = _from_file(self.tgt_vocab, model, self.tgt_min_frequency, self.tgt_vocab_size)
        return TokenizerData(source, target, "bare")

    def _from_config(self, config: Config) -> TokenizerData:
        if given := sorted(self.model_fields_set - {"model", "tgt_model"}):
            raise UsageError(
                f"{config.path}: gives the vocabularies, with their sizes and thresholds. "
                f"Leave out {', '.join(given)}, or import the vocabulary file alone."
            )
        if config.keys.share_vocab and self.tgt_model:
            raise UsageError(f"{config.path}: has one vocabulary. Leave out tgt_model.")
        source = _from_side(config, "src", self.model)
        if config.keys.share_vocab:
            return TokenizerData(source)
        return TokenizerData(
            source, _from_side(config, "tgt", self.tgt_model or self.model), "bare"
        )


def _from_file(path: Path, model: Path | None, min_frequency: int, size: int | None) -> Vocabulary:
    vocab = read_eole_vocab(path, min_frequency)
    listed = read_eole_vocab(path).tokens if min_frequency else vocab.tokens
    specials = specials_in_use(listed)
    tokens = eole_order(vocab.tokens, specials)[:size]
    counts = dict(zip(vocab.tokens, vocab.counts or (), strict=False))
    vocabulary = as_vocabulary(Numbering(path, tokens, specials, 0, listed, counts), model, {})

    if repeated := [token for token, times in Counter(vocab.tokens).items() if times > 1]:
        warn(f"{path}: {quote(repeated)} stand twice; original_ids follows EOLE in moving them up.")
    if size is None and len(tokens) > EOLE_MAX_SIZE:
        warn(
            f"{path}: all {len(tokens):,} tokens are kept, but by default EOLE keeps "
            f"{EOLE_MAX_SIZE:,}. To fit a checkpoint, give the vocab_size of its config."
        )
    if listed[: len(SPECIAL_TOKENS)] != SPECIAL_TOKENS:  # an export's config leaves no doubt
        warn(
            f"{path}: original_ids assumes that EOLE's specials were {' '.join(specials)}, and "
            "that no transform, such as prefix or docify, added a token. To be sure, import the "
            "training config or the trained model's folder."
        )
    return vocabulary


def _from_side(config: Config, role: Role, model: Path | None) -> Vocabulary:
    found = numbering(config, role)
    added = [addition.token for addition in transforms.additions(config, role)]
    unlisted = sorted(set(added).intersection(found.tokens).difference(found.listed))
    if not config.checkpoint and len(unlisted) > 1:
        warn(
            f"{config.path}: EOLE adds {quote(unlisted)} in an order that can change from run to "
            "run. For their original_ids, import the trained model's folder."
        )
    return as_vocabulary(found, model or _model(config, role), tags_in(config, role))


def _model(config: Config, role: Role) -> Path | None:
    first, *others = transforms.segmenters(config, role)
    obstacle = (
        f"it has both {first.transform} and {others[0].transform}" if others else first.obstacle
    )
    if obstacle:
        raise MtvocabError(
            f"{config.place(*first.key)}: `tokenizers` cannot cut text as this config does: "
            f"{obstacle}. Keep tokenizing with EOLE, or train anew."
        )
    return first.model


def tags_in(config: Config, role: Role) -> dict[str, str]:
    """The language tags that `prefix` and `suffix` add, each with the token that EOLE uses."""
    tags = {}
    for side in (role, "tgt") if config.keys.share_vocab else (role,):
        for addition in transforms.additions(config, side):
            tag = addition.token.strip(WORD_START)
            is_special = addition.token in config.specials
            if addition.transform in transforms.AFFIXES and _is_tag(tag) and not is_special:
                tags[tag] = addition.token
    return tags


def _is_tag(text: str) -> bool:
    try:
        return bool(TextSettings.parse({"language_tags": [text]}))
    except UsageError:
        return False


def as_vocabulary(found: Numbering, model: Path | None, tags: Mapping[str, str]) -> Vocabulary:
    """The specials, the other tokens in EOLE's order, then what only the model or `tags` have."""
    ids = found.ids()
    tags = {tag: token for tag, token in tags.items() if token in ids}
    rows = [token for token in ids if token and token not in found.specials and token not in tags]
    if not rows or not ids.keys() >= set(found.specials):
        raise MtvocabError(
            f"{found.path}: too few tokens are left, or a special one is gone. "
            "Lower min_frequency, or raise the size."
        )
    # Without counts, go by Zipf's law: EOLE lists the commonest tokens first.
    counts = [found.counts.get(row, len(rows) // rank) for rank, row in enumerate(rows, 1)]
    exported = tuple(found.specials) == tuple(found.tokens[: len(SPECIAL_TOKENS)]) == SPECIAL_TOKENS
    backend, note = from_rows(found.path, rows, counts, model, exported=exported)
    add_tags(backend, list(tags))
    old_ids = [ids[token] for token in (*found.specials, *rows)]
    old_ids += [old_ids[UNK_ID]] * (backend.get_vocab_size() - len(old_ids))
    for id_, tag in tags_of(backend).items():
        if tag in tags:
            old_ids[id_] = ids[tags[tag]]

    frequencies = {}
    if found.counts and max(found.counts.values()) < 2**63:
        frequencies["text"] = np.array([found.counts.get(token, 0) for token in found.tokens])
    return replace(renumbered(backend, old_ids, frequencies), note=note)
