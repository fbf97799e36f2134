"""From distinct words to pieces: the stretches of text within which BPE may merge."""

import itertools
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab.pipeline import build_normalizer, build_pre_tokenizer
from mtvocab.settings import Settings
from mtvocab.specials import BYTE_LIKE, SPECIAL_TOKENS, WORD_END, WORD_START
from mtvocab.training.tally import Part
from mtvocab.words import SEPARATOR, joined, plain_pattern, spans

MAX_PIECE_LENGTH = 256  # characters; the trainer's time is quadratic in it
END = "\n"  # follows the last character of a word, with the suffix marker

_SHORT_RUNS = re.compile(f".{{1,{MAX_PIECE_LENGTH}}}{END}?")


class Splitter:
    """Runs the real normaliser and pre-tokenizer once on each distinct word.

    >>> import numpy as np
    >>> words = Part(pa.array(["Hund", "läuft!"]), np.array([3, 1]))
    >>> [(p.words.to_pylist(), p.counts.tolist()) for p in Splitter(Settings()).split(words)]
    [(['▁Hund'], [3]), (['▁läuft', '!'], [1, 1])]
    """

    def __init__(self, settings: Settings) -> None:
        self._normalizer = build_normalizer(settings)
        self._pre_tokenizer = build_pre_tokenizer(settings)
        self._plain = plain_pattern(settings)
        self._start, self._end = ("", END) if settings.word_marker == "suffix" else (WORD_START, "")
        tags = [re.escape(tag) for tag in sorted(settings.language_tags, key=len, reverse=True)]
        self._tags = re.compile(rf"(?<!\w)(?:{'|'.join(tags)})(?!\w)") if tags else None
        reserved = [*map(re.escape, (*SPECIAL_TOKENS, WORD_END)), BYTE_LIKE.pattern, *tags]
        self._reserved = re.compile(f"(?={'|'.join(reserved)})")

    def split(self, part: Part) -> Iterator[Part]:
        """The pieces of the words, each with its word's count. Pieces may repeat."""
        sizes = pc.binary_length(part.words).to_numpy()
        plain = pc.match_substring_regex(part.words, self._plain).to_numpy(zero_copy_only=False)
        plain &= sizes < MAX_PIECE_LENGTH
        words, counts = part.where(plain)
        yield Part(pc.binary_join_element_wise(self._start, words, self._end, ""), counts)

        words, counts = part.where(~plain)
        for start, stop in spans(sizes[~plain], 1 << 20):
            pieces, owners = self._through_pipeline(words[start:stop])
            yield Part(pa.array(pieces, pa.string()), counts[start:stop][owners])

    def _through_pipeline(self, words: pa.Array) -> tuple[list[str], list[int]]:
        """The pieces of `words`, and the index of the word that each came from."""
        pieces, owners, owner = [], [], -1
        for text in joined(words, 2 << 10):
            if self._tags:
                text = self._tags.sub(" ", text)
            if self._normalizer:
                text = self._normalizer.normalize_str(text)
            risky = self._reserved.search(text)
            word_end, last_owner = -1, owner + text.count(SEPARATOR) + 1
            text += SEPARATOR
            for piece, (start, _) in self._pre_tokenizer.pre_tokenize_str(text):
                while start > word_end:
                    word_end, owner = text.index(SEPARATOR, word_end + 1), owner + 1
                if risky or len(piece) > MAX_PIECE_LENGTH:
                    parts = self._cut(piece + self._end)
                    pieces += parts
                    owners += [owner] * len(parts)
                else:
                    pieces.append(piece + self._end)
                    owners.append(owner)
            owner = last_owner
        return pieces, owners

    def _cut(self, piece: str) -> list[str]:
        """Cut long runs, and cut inside reserved strings so that no merge can spell one."""
        cuts = [0, *(match.start() + 1 for match in self._reserved.finditer(piece)), len(piece)]
        return [
            run
            for start, stop in itertools.pairwise(cuts)
            for run in _SHORT_RUNS.findall(piece, start, stop)
        ]
