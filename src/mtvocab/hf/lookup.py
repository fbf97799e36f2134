"""Given IDs as text, so that the stock call can truncate, pad and frame them."""

import itertools

from tokenizers import Tokenizer, models, pre_tokenizers

from mtvocab.core.backend import tokens_of
from mtvocab.specials import UNK_TOKEN


class TokenLookup:
    def __init__(self, backend: Tokenizer) -> None:
        self._tokens = tokens_of(backend)
        self._model = models.WordLevel(backend.get_vocab(), UNK_TOKEN)
        used = set("".join(self._tokens))
        self._between = next(char for char in map(chr, itertools.count()) if char not in used)

    def spell(self, ids: list[int]) -> str:
        return self._between.join([self._tokens[id_] for id_ in ids])

    def backend(self) -> Tokenizer:
        backend = Tokenizer(self._model)
        backend.pre_tokenizer = pre_tokenizers.CharDelimiterSplit(self._between)
        return backend
