"""Counts the words in training's one pass over the text, and weighs the languages.

A `Tally` holds counts exactly, in memory or beyond that on disk. `Balance` turns the user's weights
and temperature into a factor for each language.
"""

import contextlib
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from mtvocab._support.arrays import WordCounts, bytes_of, cut_after_spaces, offsets_of, split_words
from mtvocab._support.progress import progress_bar
from mtvocab._support.threads import map_ahead
from mtvocab.corpus.corpora import Corpus, text_bytes
from mtvocab.errors import MtvocabError, UsageError, suggest, worded
from mtvocab.settings import Options

MAX_WORDS_IN_MEMORY = 2_000_000
MAX_BYTES_IN_MEMORY = 64 << 20
_PARTITIONS = 61  # on disk; a prime, so that the hashes spread evenly
_CACHED_WORDS = 100_000  # to hash or reorder more at once is slowed by misses of the CPU's cache
_GROUPS = 64  # in which more than that are added up


def end_to_end(parts: Sequence[WordCounts]) -> WordCounts:
    """Join the parts into one, in which a string can occur more than once."""
    words = pa.concat_arrays([pa.array([], pa.string()), *(part.words for part in parts)])
    return WordCounts(
        words, np.concatenate([np.empty(0, np.int64), *(part.counts for part in parts)])
    )


def summed(parts: list[WordCounts]) -> WordCounts:
    """Add up the counts of equal strings.

    Many strings are first sorted into groups, a slice at a time, so that each step fits the CPU's
    cache. That is nearly three times as fast as one large hash table.
    """
    if sum(len(part.words) for part in parts) <= _CACHED_WORDS:
        return _sum_equal(parts)
    groups = zip(*map_ahead(_in_groups, in_slices(parts)), strict=True)
    return end_to_end(list(map_ahead(_sum_equal, groups)))


def in_slices(parts: Iterable[WordCounts]) -> Iterator[WordCounts]:
    """Cut the parts into slices that fit the CPU's cache, and that threads can share out."""
    for words, counts in parts:
        for start in range(0, len(words), _CACHED_WORDS):
            stop = start + _CACHED_WORDS
            yield WordCounts(words[start:stop], counts[start:stop])


def _in_groups(part: WordCounts) -> list[WordCounts]:
    """Group strings by their length and their middle and last bytes, so that equal ones meet."""
    offsets, data = offsets_of(part.words), bytes_of(part.words)
    lengths = np.diff(offsets)
    mixed = lengths + 7 * data.take(offsets[:-1] + lengths // 2) + 31 * data.take(offsets[1:] - 1)
    return part.split_by_group(mixed % _GROUPS, _GROUPS)


def _sum_equal(parts: Sequence[WordCounts]) -> WordCounts:
    part = end_to_end(parts)
    coded = pc.dictionary_encode(part.words)
    totals = np.zeros(len(coded.dictionary), np.int64)
    np.add.at(totals, coded.indices.to_numpy(), part.counts)
    return WordCounts(coded.dictionary, totals)


class Tally:
    """Takes counted strings in any order, and gives back each string once, with its total.

    >>> tally = Tally()
    >>> tally.add(WordCounts(pa.array(["a", "b"]), np.array([1, 2])))
    >>> tally.add(WordCounts(pa.array(["b"]), np.array([5])))
    >>> [(part.words.to_pylist(), part.counts.tolist()) for part in tally]
    [(['a', 'b'], [1, 7])]

    Which strings share a part depends only on the set of strings, never on how they arrived.
    """

    def __init__(self) -> None:
        self._total = summed([])
        self._pending: list[WordCounts] = []
        self._pending_size = np.zeros(2, np.int64)  # words and bytes
        self._folder: Path | None = None
        self._spills = 0

    @property
    def on_disk(self) -> bool:
        """Whether the strings are too many for memory."""
        self._merge()
        return self._folder is not None

    def add(self, part: WordCounts) -> None:
        self._pending.append(part)
        self._pending_size += (len(part.words), part.words.nbytes)
        if _exceeds(*self._pending_size):
            self._merge()

    def __iter__(self) -> Iterator[WordCounts]:
        if not self.on_disk:
            yield self._total
            return
        self._spill()
        yield from map_ahead(_compacted, map(self._partition, range(_PARTITIONS)))

    def _merge(self) -> None:
        """Add the pending parts to the total, and move that to disk if it is too big."""
        if self._pending:
            self._total, self._pending = summed([self._total, *self._pending]), []
            self._pending_size[:] = 0
        if _too_big(self._total):
            self._spill()

    def _spill(self) -> None:
        """Move the total to disk, with each string in the partition that its hash names."""
        if not len(self._total.words):
            return
        partitions = zip(*map_ahead(_in_partitions, in_slices([self._total])), strict=True)
        for number, parts in enumerate(partitions):
            _write(end_to_end(parts), self._partition(number) / str(self._spills))
        self._total, self._spills = summed([]), self._spills + 1

    def _partition(self, number: int) -> Path:
        """Return the folder of a partition, which has a file for each spill."""
        with _naming_tmpdir():
            if self._folder is None:
                self._folder = Path(tempfile.mkdtemp(prefix="mtvocab-"))
                weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
            (self._folder / str(number)).mkdir(exist_ok=True)
        return self._folder / str(number)


def _in_partitions(part: WordCounts) -> list[WordCounts]:
    """Group strings by the sum of their bytes, which is even for strings of any shape."""
    offsets = offsets_of(part.words)
    sums = np.add.reduceat(bytes_of(part.words)[: offsets[-1]], offsets[:-1], dtype="u1")
    return part.split_by_group(sums % _PARTITIONS, _PARTITIONS)


def _too_big(*parts: WordCounts) -> bool:
    return _exceeds(sum(len(p.words) for p in parts), sum(p.words.nbytes for p in parts))


def _exceeds(words: int, size: int) -> bool:
    return words > MAX_WORDS_IN_MEMORY or size > MAX_BYTES_IN_MEMORY


def _compacted(partition: Path) -> WordCounts:
    """Add up the files of a partition, replace them with one, and return the sum."""
    first, *others = partition.iterdir()
    parts = [_read(first)]
    if not others:
        return parts[0]
    for path in others:
        parts.append(_read(path))
        path.unlink()
        if _too_big(*parts[1:]):
            parts = [summed(parts)]
    _write(total := summed(parts), first)
    return total


def _write(part: WordCounts, path: Path) -> None:
    batch = pa.record_batch(list(part), names=WordCounts._fields)
    with _naming_tmpdir(), pa.ipc.new_file(str(path), batch.schema) as writer:
        writer.write_batch(batch)


@contextlib.contextmanager
def _naming_tmpdir() -> Iterator[None]:
    """Turn a failure to write into an error that names the temporary folder."""
    try:
        yield
    except OSError as error:
        raise MtvocabError(
            f"{tempfile.gettempdir()}: the word counts do not fit in memory, and cannot be written "
            f"here ({error}). Make room, or point TMPDIR at a larger disk."
        ) from None


def _read(path: Path) -> WordCounts:
    with pa.OSFile(str(path)) as file:
        words, counts = pa.ipc.open_file(file).get_batch(0).columns
    return WordCounts(words, counts.to_numpy())


SAMPLE_LINES = 1000

_Block = tuple[Corpus, str, pa.Array]  # some lines, with their corpus and language


@dataclass
class LanguageCounts:
    """Holds the counted words of one language, and what else training needs of its text."""

    words: Tally = field(default_factory=Tally)
    sentences: int | None = 0  # None once a table of counts is among the inputs
    samples: list[str] = field(default_factory=list)  # the first lines
    corpora: dict[str, Tally] = field(default_factory=dict)  # parts with weights of their own

    def add(self, part: WordCounts, corpus: str | None = None) -> None:
        """Add counted words. With the name of a `corpus`, they are also kept apart under it."""
        self.words.add(part)
        if corpus is not None:
            self.corpora.setdefault(corpus, Tally()).add(part)

    def without(self, lines: pa.Array) -> "LanguageCounts":
        """Return the counts that there would be if the text had lacked these of its lines."""
        taken = summed([count_block(lines)])

        def reduced(words: Tally) -> Tally:
            rest = Tally()
            for part in words:
                places = pc.index_in(part.words, taken.words).fill_null(-1).to_numpy()
                counts = part.counts - np.append(taken.counts, 0)[places]
                rest.add(WordCounts(part.words, counts).where(counts > 0))
            return rest

        corpora = {name: reduced(words) for name, words in self.corpora.items()}
        return replace(self, words=reduced(self.words), corpora=corpora)

    def sizes(self) -> dict[str, int | None]:
        """Return the numbers of sentences, words and distinct words."""
        parts = [(len(part.counts), int(part.counts.sum())) for part in self.words]
        distinct, words = map(sum, zip(*parts, strict=True))
        return {"sentences": self.sentences, "words": words, "distinct_words": distinct}

    def characters(self) -> int:
        """Return the number of characters in the text, without its ASCII whitespace."""
        return sum(int(pc.utf8_length(words).to_numpy() @ counts) for words, counts in self.words)


def count_words(
    corpora: Sequence[Corpus], *, apart: Collection[str] = (), progress: bool = False
) -> dict[str, LanguageCounts]:
    """Count each language. The corpora named in `apart` are also counted on their own."""
    languages = {language: LanguageCounts() for corpus in corpora for language in corpus.languages}

    def blocks() -> Iterator[_Block]:
        for corpus in corpora:
            for block in corpus.blocks if corpus.counted is None else ():
                for language, lines in zip(corpus.languages, block, strict=True):
                    yield corpus, language, lines

    def count(block: _Block) -> tuple[_Block, WordCounts]:
        *_, lines = block
        return block, count_block(lines)

    def add(corpus: Corpus, language: str, words: WordCounts, lines: int, first: pa.Array) -> None:
        counts = languages[language]
        counts.add(words, corpus.name if corpus.name in apart else None)
        counts.sentences = (counts.sentences or 0) + lines
        counts.samples += first[: SAMPLE_LINES - len(counts.samples)].to_pylist()

    sizes = [corpus.size for corpus in corpora]
    total = None if None in sizes else sum(filter(None, sizes))
    with progress_bar("Counting words", total=total, show=progress) as bar:
        for (corpus, language, lines), part in map_ahead(count, blocks()):
            add(corpus, language, part, len(lines), lines)
            bar.update(text_bytes(lines))
    for corpus in corpora:
        for column, words, sentences, samples in corpus.counted or ():
            add(corpus, corpus.languages[column], words, sentences, pa.array(samples, pa.string()))
    return languages


def count_block(lines: pa.Array) -> WordCounts:
    """Count the words of some lines. A word can be listed more than once.

    >>> words, counts = count_block(pa.array(["a b", " b "]))
    >>> words.to_pylist(), counts.tolist()
    (['a', 'b', 'b'], [1, 1, 1])
    """
    coded = pc.dictionary_encode(cut_after_spaces(lines))
    words = pc.ascii_rtrim_whitespace(coded.dictionary)
    counts = np.bincount(coded.indices.to_numpy()).astype(np.int64)
    if bytes_of(words).min(initial=ord(" ")) < ord(" "):  # a tab, or other rare whitespace
        split = split_words(words)
        words, counts = split.values, np.repeat(counts, split.value_lengths().to_numpy())
    return WordCounts(words, counts).where(pc.binary_length(words).to_numpy() > 0)


UNIT = 100  # weighted counts are whole hundredths, so that their sums are exact in any order
_MAX_WEIGHT = 10_000
Weight = Annotated[float, Field(ge=1 / UNIT, le=_MAX_WEIGHT)]


class Balance(Options):
    """Holds the options that make some of the text count more than its size alone would."""

    weights: dict[str, Weight] = Field(
        {}, description="count a language or a file several times, as in src=4 or news.de=0.5"
    )
    temperature: float = Field(
        1.0, ge=1, description="even out the languages: 1 changes nothing, 5 nearly levels them"
    )

    def inputs_apart(self, corpora: Sequence[Corpus]) -> set[str]:
        """Return the inputs that have weights of their own, and so must be counted apart.

        This also checks the options against the text, so call it before that is read.
        """
        languages = [language for corpus in corpora for language in corpus.languages]
        if self.temperature != 1 and len(set(languages)) == 1:
            remedy = worded(command="--lang de=FILE fr=FILE", python='{"de": ..., "fr": ...}')
            raise UsageError(
                f"A temperature evens out languages, but all the text is {languages[0]!r}. "
                f"Name each language, as in {remedy}, or leave the temperature out."
            )
        inputs = [corpus.name for corpus in corpora]
        for name in self.weights:
            if name not in languages and name not in inputs:
                raise UsageError(
                    f"There is a weight for {name!r}, which is neither a language nor an input. "
                    + suggest(name, dict.fromkeys([*languages, *inputs]))
                )
        return self.weights.keys() - set(languages)

    def language_weights(self, languages: Mapping[str, LanguageCounts]) -> dict[str, float]:
        """Return each language's weight, with the temperature applied.

        At temperature T, a language of n characters counts in proportion to n^(1/T). The largest
        language keeps the weight that it was given.
        """
        weights = {name: self.weights.get(name, 1.0) for name in languages}
        if self.temperature == 1:
            return weights
        sizes = {name: max(language.characters(), 1) for name, language in languages.items()}
        largest, power = max(sizes.values()), 1 - 1 / self.temperature
        return {name: weights[name] * (largest / sizes[name]) ** power for name in languages}

    def multipliers(
        self, languages: Mapping[str, LanguageCounts]
    ) -> Iterator[tuple[str, str | None, int]]:
        """Yield (language, corpus, factor). The sum of counts times factors is the weighted count.

        A corpus of None is the whole language. A corpus with a weight of its own is also part of
        that whole, so its factor is only the difference. A factor of `UNIT` is a weight of 1.
        """
        for name, weight in self.language_weights(languages).items():
            whole = max(round(UNIT * weight), 1)
            yield name, None, whole
            for corpus in languages[name].corpora:
                yield name, corpus, max(round(UNIT * weight * self.weights[corpus]), 1) - whole
