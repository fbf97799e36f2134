"""Measures many vocabulary sizes from one training.

A smaller vocabulary is a prefix of the merges, and its segmentation is that of the largest with the
later merges undone. So no size is trained, or even encoded with, on its own.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mtvocab.analysis.encoded import MeasuringEncoder
from mtvocab.analysis.text import percentile
from mtvocab.analysis.vocabulary import frequent_tokens
from mtvocab.core.renumbering import undo_merges, without
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.settings import Settings
from mtvocab.training import thinning
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.train import TooSmall, learn


class Lengths(NamedTuple):
    """Holds the lengths of one text, in tokens."""

    per_word: float
    per_sentence: float
    percentile_95: int


class NestedVocabularies:
    """Trains the largest vocabulary for some languages, and measures each of its prefixes."""

    def __init__(
        self,
        languages: Mapping[str, LanguageCounts],
        held_out: Mapping[str, pa.Array],
        settings: Settings,
        balance: Balance,
        progress: bool,
    ) -> None:
        learned, self._whole = learn(languages, settings, balance, progress=progress)
        self.learned, backend = learned, self._whole.backend
        ids = backend.get_vocab()
        self.smallest, self.largest = len(learned.base), len(ids)
        self._parts = [(ids[left], ids[right]) for left, right in learned.merges]
        self._reserved = [ids[token] for token in learned.settings.reserved_tokens]
        self._counts = np.sum(list(self._whole.token_counts.values()), axis=0)
        blocks = (
            MeasuringEncoder(backend).encode_together(list(held_out.values())) if held_out else ()
        )
        self._held_out = dict(zip(held_out, blocks, strict=True))

    def require_room(self, size: int) -> None:
        """Refuse a size that cannot hold the reserved tokens and the alphabet."""
        if size < self.smallest:
            reserved = self.learned.settings.reserved_tokens
            raise TooSmall(size, reserved, self.smallest - len(reserved))

    def frequent(self, size: int) -> NDArray[np.bool_]:
        """Return `frequent_tokens` for the vocabulary of `size` tokens."""
        undone = [(id_, *parts) for id_, parts in enumerate(self._parts, self.smallest)]
        counts = undo_merges({"all": self._counts}, undone[size - self.smallest :])["all"]
        parts = [part for pair in self._parts[: size - self.smallest] for part in pair]
        return frequent_tokens(counts[:size], self._reserved, parts)

    def lengths(self, size: int) -> dict[str, Lengths]:
        """Return the lengths that the held-out text has at `size` tokens, by language."""
        # For each token of the largest vocabulary, the number of tokens that it falls into.
        pieces = [1] * min(size, self.largest)
        for left, right in self._parts[size - self.smallest :]:
            pieces.append(pieces[left] + pieces[right])
        by_id, result = np.array(pieces), {}
        for language, text in self._held_out.items():
            running = np.append(0, np.cumsum(by_id[text.ids.flatten().to_numpy()]))
            tokens = np.diff(running[np.cumsum(text.tokens)], prepend=0)
            has_words = text.words > 0
            result[language] = Lengths(
                per_word=float(np.mean(tokens[has_words] / text.words[has_words])),
                per_sentence=float(tokens.mean()),
                percentile_95=percentile(np.bincount(tokens), 95),
            )
        return result

    def vocabulary(self, size: int) -> Vocabulary:
        """Return the vocabulary of `size` tokens, with the settings that would train it."""
        whole = self.learned
        # `train` thins sooner for a smaller size; `exact` is then what gives these merges.
        exact = not whole.thinned and whole.characters > thinning.budget(size)
        settings = whole.settings.resolved(vocab_size=size, exact=whole.settings.exact or exact)
        note = None
        if whole.thinned and size != whole.settings.vocab_size:
            note = (
                f"Cut from a thinned sweep at {whole.settings.vocab_size:,} tokens; "
                "training at this size may give other merges."
            )
        smaller = without(self._whole, range(size, self.largest))
        return replace(smaller, settings=settings, note=note, original_ids=None)
