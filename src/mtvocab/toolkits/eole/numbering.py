"""Works out the ID that EOLE gives each token under a config, as its `build_vocab` does."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mtvocab._support.files import read_bytes, refuse_cr_line_ends
from mtvocab.core.vocabulary import Role
from mtvocab.errors import damaged
from mtvocab.models.files import read_settings
from mtvocab.toolkits.eole.config import MODEL_VOCAB, Config
from mtvocab.toolkits.eole.transforms import NEWLINE, additions
from mtvocab.toolkits.eole.vocab_file import (
    BYTE_ORDER_MARK,
    eole_order,
    read_eole_vocab,
    unknown_first,
)

_PADDING = re.compile(r"averyunlikelytoken\d+")
# How a line feed is spelled with byte fallback, and in a byte-level vocabulary.
_BYTE_NEWLINE, _BYTE_LEVEL_NEWLINE = "<0x0A>", "Ċ"


@dataclass(frozen=True)
class Numbering:
    """Holds one side's tokens as EOLE numbers them, and the rows that they came from."""

    path: Path  # the vocabulary file, or a model's vocab.json
    tokens: Sequence[str]  # by ID
    specials: Sequence[str]  # their spellings, in the order of our IDs
    padding: int = 0  # the rows that `vocab_size_multiple` adds after `tokens`
    listed: Sequence[str] = ()  # every row of the vocabulary file
    counts: Mapping[str, int] = field(default_factory=dict)
    added: Sequence[str] = ()  # by transforms, as no row that counts has them

    def ids(self) -> dict[str, int]:
        return {token: id_ for id_, token in enumerate(self.tokens)}


def is_joint(config: Config) -> bool:
    """Return whether source and target share one vocabulary. A checkpoint can overrule the key."""
    if config.checkpoint and config.keys.share_vocab:
        return numbering(config, "src").tokens == numbering(config, "tgt").tokens
    return config.keys.share_vocab


def numbering(config: Config, role: Role) -> Numbering:
    """Return the tokens of `role` by ID: a checkpoint's, or else those of the vocabulary file."""
    if config.checkpoint:
        return _saved_numbering(config.checkpoint / MODEL_VOCAB, role, config.specials)
    side, keys = config.vocabulary_side(role), config.keys
    path = config.file((f"{side}_vocab",), getattr(keys, f"{side}_vocab"))
    refuse_cr_line_ends(path)
    vocab = read_eole_vocab(path)
    listed = list(vocab.tokens)
    if read_bytes(path).startswith(codecs.BOM_UTF8):
        listed[0] = BYTE_ORDER_MARK + listed[0]
    least = getattr(keys, f"{side}_words_min_frequency")
    counted = list(zip(listed, vocab.counts or (), strict=False))
    rows = [token for token, count in counted if count >= least] if counted else listed

    wanted = _wanted_tokens(config, side, rows)
    if size := getattr(keys, f"{side}_vocab_size"):
        tokens = eole_order(rows, wanted)[:size]
    else:  # with nothing to cut, EOLE does not move repeated rows up
        tokens = eole_order(list(dict.fromkeys(rows)), wanted)
    padding = -len(tokens) % max(keys.vocab_size_multiple, 1)
    added = sorted(set(wanted).difference(rows, config.keys.default_specials or config.specials))
    return Numbering(path, tokens, config.specials, padding, listed, dict(counted), added)


def _wanted_tokens(config: Config, side: Role, rows: Sequence[str]) -> list[str]:
    """Return the tokens that EOLE puts in front if `rows` lack them."""
    added = [addition.token for addition in additions(config, side)]
    if NEWLINE in added:
        # A line feed of the vocabulary's own will do. EOLE looks for one kind in the source only.
        source = rows if side == "src" else numbering(config, "src").tokens
        if _BYTE_NEWLINE in rows or _BYTE_LEVEL_NEWLINE in source:
            added.remove(NEWLINE)
    return [*(config.keys.default_specials or unknown_first(config.specials)), *added]


def _saved_numbering(path: Path, role: Role, specials: Sequence[str]) -> Numbering:
    saved = read_settings(path).get(role)
    if not isinstance(saved, list) or not all(isinstance(token, str) for token in saved):
        raise damaged(path, f"its key {role!r} is no list of tokens", "Copy the model again.")
    tokens, padding = list(dict.fromkeys(saved)), 0  # a repeated token gets no second ID
    while tokens and _PADDING.fullmatch(tokens[-1]):
        tokens.pop()
        padding += 1
    return Numbering(path, tokens, specials, padding)
