"""Keeps some evenly spaced lines of text that can be read only once, to measure an edit on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from mtvocab.corpus.corpora import Block, Corpus, CountedPart


class Sample:
    """Keeps every line, then every second, then every fourth, so that it has `most` at most.

    >>> sample = Sample(most=3)
    >>> sample.add(pa.array(list("abcdefg")))
    >>> sample.add(pa.array(list("hij")))
    >>> sample.lines.to_pylist()
    ['a', 'e', 'i']
    """

    def __init__(self, most: int) -> None:
        self.lines = pa.array([], pa.string())
        self._most, self._step, self._seen = most, 1, 0

    def add(self, lines: pa.Array) -> None:
        first = -self._seen % self._step
        self.lines = pa.concat_arrays([self.lines, lines[first :: self._step]])
        self._seen += len(lines)
        while len(self.lines) > self._most:
            self.lines, self._step = self.lines[::2], self._step * 2


class Samples:
    """Holds a `Sample` of each language of `corpora`, which fills as `self.corpora` are read."""

    def __init__(self, corpora: Sequence[Corpus], most: int) -> None:
        self._samples = {name: Sample(most) for corpus in corpora for name in corpus.languages}
        self.corpora = [self._tapped(corpus) for corpus in corpora]

    def read(self) -> dict[str, pa.Array]:
        """Read text that nothing else will, and return its samples."""
        for corpus in self.corpora:
            for _ in corpus.blocks:
                pass
        return self.lines()

    def lines(self) -> dict[str, pa.Array]:
        """Return the sample of each language that had any lines."""
        return {name: each.lines for name, each in self._samples.items() if len(each.lines)}

    def _tapped(self, corpus: Corpus) -> Corpus:
        samples = [self._samples[name] for name in corpus.languages]

        def blocks() -> Iterator[Block]:
            for block in corpus.blocks:
                for sample, lines in zip(samples, block, strict=True):
                    sample.add(lines)
                yield block

        def parts(counted: Iterable[CountedPart]) -> Iterator[CountedPart]:
            for part in counted:
                samples[part.column].add(pa.array(part.samples, pa.string()))
                yield part

        return replace(corpus, blocks=blocks(), counted=corpus.counted and parts(corpus.counted))
