"""Seeded text of any size, made from the public test data.

A small corpus that is merely repeated stops bringing new words, which flatters every tokenizer.
This text keeps bringing them. It is for speed and memory only: it means nothing, and its sides are
not translations of each other.
"""

import gzip
import itertools
import random
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from places import public_data

LINES_PER_MEGABYTE = 5000  # of each side, for a megabyte of both
INVENTED = {"de": 0.22, "en": 0.12}  # the share of words; German has more compounds
NEWS_REPEATS = 10  # against the far more numerous captions
ZIPF_OFFSET, ZIPF_EXPONENT = 300, 0.3


def with_compounds(language, megabytes):
    """Captions and news, in which some words give way to compounds with a Zipf tail."""
    captions = gzip.decompress(public_data(f"multi30k/train.{language}.gz").read_bytes())
    news = public_data(f"ntrex/news.{language}").read_bytes()
    lines = [line.decode() for line in (captions + news * NEWS_REPEATS).splitlines() if line]
    sentences = pc.split_pattern(pa.array(lines), " ")
    rng = np.random.default_rng(list(language.encode()))
    words = sentences.flatten().unique().to_pylist()
    stems = pa.array(rng.permutation([w for w in words if w.isalpha() and 3 <= len(w) <= 9]))

    remaining = int(megabytes * LINES_PER_MEGABYTE)
    while remaining:
        chosen = sentences.take(rng.integers(len(sentences), size=min(remaining, 100_000)))
        replaced = rng.random(len(chosen.values)) < INVENTED[language]
        invented = _compounds(stems, _zipf_ranks(rng, replaced.sum()))
        words = pc.replace_with_mask(chosen.values, replaced, invented)
        yield from pc.binary_join(pa.ListArray.from_arrays(chosen.offsets, words), " ").to_pylist()
        remaining -= len(chosen)


def _zipf_ranks(rng, count):
    return (ZIPF_OFFSET * rng.pareto(ZIPF_EXPONENT, count) % 2**53).astype(np.int64)


def _compounds(stems, ranks):
    """The first ranks are the stems themselves, and the later ones are pairs of stems."""
    lap, first = np.divmod(ranks, len(stems))
    second = pc.utf8_lower(stems).take((first + lap) % len(stems))
    return pc.binary_join_element_wise(stems.take(first), pc.if_else(lap > 0, second, ""), "")


def unspaced(seed, megabytes):
    """Chinese from the character bigrams of the news, so that few lines repeat."""
    following = defaultdict(list)
    for line in public_data("ntrex/news.zh").read_text(encoding="utf-8").split("\n"):
        for previous, char in itertools.pairwise("\n" + "".join(line.split()) + "\n"):
            following[previous].append(char)
    rng, remaining = random.Random(seed), megabytes * 1e6
    while remaining > 0:
        line, char = "", "\n"
        while (char := rng.choice(following[char])) != "\n" or len(line) < 10:
            line += char.strip()
        remaining -= len(line.encode()) + 1
        yield line
