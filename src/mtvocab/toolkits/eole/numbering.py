"""The IDs that EOLE gives under a config, worked out as its `build_vocab` does."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mtvocab._support.files import read_bytes
from mtvocab.core.vocabulary import Role
from mtvocab.errors import damaged
from mtvocab.toolkits.eole.config import MODEL_VOCAB, Config
from mtvocab.toolkits.eole.transforms import NEWLINE, additions
from mtvocab.toolkits.eole.vocab_file import eole_order, read_eole_vocab
from mtvocab.toolkits.model_folders import read_settings

_PADDING = re.compile(r"averyunlikelytoken\d+")


@dataclass(frozen=True)
class Numbering:
    path: Path  # the vocabulary file, or a model's vocab.json
    tokens: Sequence[str]  # by ID
    specials: Sequence[str]  # their spellings, in the order of our IDs
    padding: int = 0  # the rows that `vocab_size_multiple` adds after `tokens`
    listed: Sequence[str] = ()  # every row of the vocabulary file
    counts: Mapping[str, int] = field(default_factory=dict)

    def ids(self) -> dict[str, int]:
        return {token: id_ for id_, token in enumerate(self.tokens)}


def numbering(config: Config, role: Role) -> Numbering:
    if config.checkpoint:
        return _saved(config.checkpoint / MODEL_VOCAB, role, config.specials)
    side, keys = config.owner(role), config.keys
    path = config.file((f"{side}_vocab",), getattr(keys, f"{side}_vocab"))
    vocab = read_eole_vocab(path)
    listed = list(vocab.tokens)
    if read_bytes(path).startswith(codecs.BOM_UTF8):
        listed[0] = "\ufeff" + listed[0]
    least = getattr(keys, f"{side}_words_min_frequency")
    counted = list(zip(listed, vocab.counts or (), strict=False))
    rows = [token for token, count in counted if count >= least] if counted else listed

    wanted = [addition.token for addition in additions(config, side)]
    if "<0x0A>" in rows or "Ċ" in rows:  # EOLE takes these for a newline of the vocabulary's own
        wanted = [token for token in wanted if token != NEWLINE]
    if size := getattr(keys, f"{side}_vocab_size"):
        tokens = eole_order(rows, config.specials, wanted)[:size]
    else:  # with nothing to cut, EOLE does not move repeated rows up
        tokens = eole_order(list(dict.fromkeys(rows)), config.specials, wanted)
    padding = -len(tokens) % max(keys.vocab_size_multiple, 1)
    return Numbering(path, tokens, config.specials, padding, listed, dict(counted))


def _saved(path: Path, role: Role, specials: Sequence[str]) -> Numbering:
    saved = read_settings(path).get(role)
    if not isinstance(saved, list) or not all(isinstance(token, str) for token in saved):
        raise damaged(path, f"its key {role!r} is no list of tokens", "Copy the model again.")
    size = len(saved)
    while size and _PADDING.fullmatch(saved[size - 1]):
        size -= 1
    return Numbering(path, saved[:size], specials, len(saved) - size)
