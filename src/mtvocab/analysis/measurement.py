"""Makes the one pass over any number of corpora, reading aligned texts side by side."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.progress import progress_bar
from mtvocab._support.threads import map_ahead
from mtvocab.analysis.alignment import Column, Step, aligned_groups, grouped_by, in_step, open_all
from mtvocab.analysis.encoded import Encoded, MeasuringEncoder
from mtvocab.analysis.pairs import PairMeter, PairStats
from mtvocab.analysis.text import TextMeter
from mtvocab.core.vocabulary import ROLES, Role, TokenizerData
from mtvocab.corpus.corpora import Corpus, text_bytes

_BATCH_BYTES = 4 << 20

# For telling which of two vocabularies fits a text. The larger sample is tried only if the smaller
# one leaves it unclear.
_SAMPLE_LINES = (5, 30)
_SAMPLE_LENGTH = 1000  # characters of each line
_CLEAR_RATIO = 1.25  # of the two costs
_UNKNOWN_COST = 3  # an unknown token costs this many tokens more than another


class Measurement:
    """Reads corpora, and keeps a meter for each text and for each two aligned columns."""

    def __init__(
        self, data: TokenizerData, corpora: Sequence[Corpus], role: Role | None, max_ratio: float
    ) -> None:
        self._data, self._role, self._max_ratio = data, role, max_ratio
        streams, sizes = open_all(corpora), [corpus.size for corpus in corpora]
        self._size = None if None in sizes else sum(filter(None, sizes))
        self._groups = aligned_groups(streams)
        source = MeasuringEncoder(data.source.backend)
        target = MeasuringEncoder(data.target.backend) if data.separate_target else source
        self._encoders: dict[Role, MeasuringEncoder] = {"src": source, "tgt": target}
        self._lines: Counter[Column] = Counter()
        self._meters: dict[str, TextMeter] = {}
        self._pairs: dict[Column, tuple[Column, PairMeter]] = {}  # by target
        for group in self._groups:
            first, *others = (column for stream in group for column in stream.columns)
            self._pairs |= {other: (first, PairMeter(max_ratio)) for other in others}
        self.texts = {column.text: column for stream in streams for column in stream.columns}
        self.roles: dict[str, Role] = {}

    def read(self, *, progress: bool) -> None:
        """Read and encode all the text, and feed it to the meters."""
        steps = itertools.chain.from_iterable(map(in_step, self._groups))
        with progress_bar("Measuring", total=self._size, show=progress) as bar:
            for batch in map_ahead(self._encode, _batches(map(self._with_roles, steps))):
                for step in batch:
                    self._add(step)
                    bar.update(sum(text_bytes(block.lines) for block in step.values()))

    def meter(self, text: str) -> TextMeter:
        """Return the meter of a text, which is made on first use."""
        if text not in self._meters:
            self._meters[text] = TextMeter(self._encoders[self.roles.get(text, "src")])
        return self._meters[text]

    def pairs(self) -> dict[str, list[PairStats]]:
        """Return the statistics of all aligned columns, by the text of the target."""
        found: dict[str, list[PairStats]] = {}
        for target, (source, meter) in self._pairs.items():
            is_aligned = self._lines[source] == self._lines[target]
            stats = PairStats(
                source=source.place,
                target=target.place,
                source_lines=self._lines[source],
                target_lines=self._lines[target],
                has_roles=target.language in ROLES,
                max_ratio=self._max_ratio,
                faults=meter.faults if is_aligned else {},
            )
            found.setdefault(target.text, []).append(stats)
        return found

    def _with_roles(self, step: Step) -> Step:
        """Choose a vocabulary for each text that `step` is the first to show, and return `step`."""
        for column, lines in step.items():
            if column.text not in self.roles:
                self.roles[column.text] = self._role_of(column, lines)
        return step

    def _role_of(self, column: Column, lines: pa.Array) -> Role:
        """Return the side whose vocabulary measures a column that starts with `lines`."""
        if not self._data.separate_target:
            return "src"
        if self._role and column.language not in ROLES:
            return self._role
        encoders = {role: encoder.encode_sample for role, encoder in self._encoders.items()}
        return role_for(column.language, lines, encoders)

    def _encode(self, batch: list[Step]) -> list[dict[Column, Encoded]]:
        """Encode a batch of steps, with one call for each vocabulary."""
        encoded: list[dict[Column, Encoded]] = [{} for _ in batch]
        places = [(index, column) for index, step in enumerate(batch) for column in step]
        for same_role in grouped_by(lambda place: self.roles[place[1].text], places):
            encoder = self._encoders[self.roles[same_role[0][1].text]]
            blocks = encoder.encode_together([batch[index][column] for index, column in same_role])
            for (index, column), block in zip(same_role, blocks, strict=True):
                encoded[index][column] = block
        return encoded

    def _add(self, step: Mapping[Column, Encoded]) -> None:
        """Feed each column to its text's meter, and each target with its source to a pair's."""
        for column, block in step.items():
            self.meter(column.text).add(block)
            self._lines[column] += len(block.lines)
            if column in self._pairs:
                source, meter = self._pairs[column]
                if source in step:
                    meter.add(step[source], block)


def _batches(steps: Iterable[Step]) -> Iterator[list[Step]]:
    """Gather small steps into batches, so that 200 small files cost little more than one."""
    batch: list[Step] = []
    size = 0
    for step in steps:
        batch.append(step)
        size += sum(lines.nbytes for lines in step.values())
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def role_for(
    language: str, lines: pa.Array, encoders: Mapping[Role, Callable[[pa.Array], Encoded]]
) -> Role:
    """Choose one of two vocabularies for a text: that of its role, or else the better fit."""
    for role in ROLES:
        if language == role:
            return role
    for size in _SAMPLE_LINES:
        rows = np.unique(np.linspace(0, len(lines) - 1, size).astype(np.int64))
        sample = pc.utf8_slice_codeunits(lines.take(rows), 0, _SAMPLE_LENGTH)
        costs = {role: _cost(encoders[role](sample)) for role in ROLES}
        if max(costs.values()) > _CLEAR_RATIO * min(costs.values()):
            break
    return min(ROLES, key=costs.__getitem__)


def _cost(sample: Encoded) -> int:
    """Say how badly a vocabulary fits a sample, in tokens."""
    return int(sample.tokens.sum() + _UNKNOWN_COST * sample.unknowns.sum())
