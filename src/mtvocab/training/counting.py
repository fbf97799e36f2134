"""Makes training's one pass over the text: it counts the words, block by block."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.arrays import WordCounts, cut_after_spaces, split_words
from mtvocab._support.progress import progress_bar
from mtvocab._support.threads import map_ahead
from mtvocab.corpus.corpora import Corpus, text_bytes
from mtvocab.training.tally import Tally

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
    stretches, counts = pc.value_counts(cut_after_spaces(lines).values).flatten()
    split = split_words(pc.ascii_rtrim_whitespace(stretches))
    words, counts = split.values, np.repeat(counts.to_numpy(), split.value_lengths().to_numpy())
    return WordCounts(words, counts).where(pc.binary_length(words).to_numpy() > 0)
