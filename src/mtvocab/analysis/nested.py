"""Many vocabulary sizes from one training.

A smaller vocabulary is a prefix of the merges, and its segmentation is that of the largest with the
later merges undone. So no size is trained, or even encoded with, on its own.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mtvocab._support.arrays import Counts
from mtvocab.analysis.text import words_per_line
from mtvocab.analysis.vocabulary import frequent_tokens
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.core.renumbering import undo_merges, without
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.settings import Settings
from mtvocab.training import thinning
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.train import learn


class NestedVocabularies:
    """The largest vocabulary for some languages, and what each of its prefixes would do."""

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
        encoder, ids = BulkEncoder(backend), backend.get_vocab()
        self.smallest, self.largest = len(learned.base), len(ids)
        self._parts = [(ids[left], ids[right]) for left, right in learned.merges]
        self._held_out = {
            language: (encoder.encode(lines), words_per_line(lines))
            for language, lines in held_out.items()
        }

    def frequent(self, size: int) -> NDArray[np.bool_]:
        undone = [(id_, *parts) for id_, parts in enumerate(self._parts, self.smallest)]
        by_language = undo_merges(self._whole.token_counts, undone[size - self.smallest :])
        counts = np.sum(list(by_language.values()), axis=0)[:size]
        parts = [part for pair in self._parts[: size - self.smallest] for part in pair]
        return frequent_tokens(counts, len(self.learned.settings.reserved_tokens), parts)

    def lengths(self, size: int) -> dict[str, tuple[Counts, NDArray[np.int32]]]:
        """For each held-out line, its number of tokens and of words."""
        pieces = [1] * min(size, self.largest)
        for left, right in self._parts[size - self.smallest :]:
            pieces.append(pieces[left] + pieces[right])
        result = {}
        for language, (ids, words) in self._held_out.items():
            running = np.append(0, np.cumsum(np.take(pieces, ids.values.to_numpy())))
            result[language] = np.diff(running[ids.offsets.to_numpy()]), words
        return result

    def vocabulary(self, size: int) -> Vocabulary:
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
