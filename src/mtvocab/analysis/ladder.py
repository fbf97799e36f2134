"""Many vocabulary sizes from one training.

A smaller vocabulary is a prefix of the merges, and its segmentation is that of the largest with the
later merges undone. So no size is trained, or even encoded with, on its own.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mtvocab.analysis.text import words_per_line
from mtvocab.analysis.vocabulary import frequent_tokens
from mtvocab.bulk import BulkEncoder
from mtvocab.bundle import Bundle, Counts
from mtvocab.settings import Settings
from mtvocab.training import thinning
from mtvocab.training.balance import Balance
from mtvocab.training.counting import SideCounts
from mtvocab.training.train import learn


class Ladder:
    """The largest vocabulary for some sides, and what each of its prefixes would do."""

    def __init__(
        self,
        sides: Mapping[str, SideCounts],
        held_out: Mapping[str, pa.Array],
        settings: Settings,
        balance: Balance,
        progress: bool,
    ) -> None:
        learned, self._whole = learn(sides, settings, balance, progress=progress)
        self.learned, backend = learned, self._whole.backend
        encoder, ids = BulkEncoder(backend), backend.get_vocab()
        self.smallest, self.largest = len(learned.base), len(ids)
        self._parts = [(ids[left], ids[right]) for left, right in learned.merges]
        self._held_out = {
            side: (encoder.encode(lines), words_per_line(lines)) for side, lines in held_out.items()
        }

    def token_counts(self, size: int) -> dict[str, Counts]:
        by_side = {side: counts.tolist() for side, counts in self._whole.token_counts.items()}
        for counts in by_side.values():
            for id_ in reversed(range(size, self.largest)):
                for part in self._parts[id_ - self.smallest]:
                    counts[part] += counts[id_]
        return {side: np.array(counts[:size]) for side, counts in by_side.items()}

    def frequent(self, size: int) -> NDArray[np.bool_]:
        counts = np.sum(list(self.token_counts(size).values()), axis=0)
        parts = [part for pair in self._parts[: size - self.smallest] for part in pair]
        return frequent_tokens(counts, len(self.learned.settings.reserved_tokens), parts)

    def lengths(self, size: int) -> dict[str, tuple[Counts, NDArray[np.int32]]]:
        """For each held-out line, its number of tokens and of words."""
        pieces = [1] * min(size, self.largest)
        for left, right in self._parts[size - self.smallest :]:
            pieces.append(pieces[left] + pieces[right])
        result = {}
        for side, (ids, words) in self._held_out.items():
            running = np.append(0, np.cumsum(np.take(pieces, ids.values.to_numpy())))
            result[side] = np.diff(running[ids.offsets.to_numpy()]), words
        return result

    def bundle(self, size: int) -> Bundle:
        whole = self.learned
        # `train` thins sooner for a smaller size; `exact` is then what gives these merges.
        exact = not whole.thinned and whole.characters > thinning.budget(size)
        settings = whole.settings.resolved(vocab_size=size, exact=whole.settings.exact or exact)
        prefix = replace(whole, settings=settings, merges=whole.merges[: size - self.smallest])
        note = None
        if whole.thinned and size != whole.settings.vocab_size:
            note = (
                f"Cut from a thinned sweep at {whole.settings.vocab_size:,} tokens; "
                "training at this size may give other merges."
            )
        counts = self.token_counts(size)
        return replace(prefix.bundle(), note=note, token_counts=counts, corpus=self._whole.corpus)
