"""Tells which scripts a token or a text is in, and how much a token looks like a language.

An edit is made from a sample, but the model will meet the whole language. These are the means by
which `choosing` and `shrinking` look past the sample. Scripts have ISO 15924 names, as "Latn".
"""

import functools
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders

from mtvocab.core.backend import steps_of
from mtvocab.specials import BYTE_LIKE, WORD_START

PART_OF_A_CHARACTER = "\ufffd"  # in the text of a byte-level token

_SHARED = ("Zyyy", "Zinh", "Zzzz")  # what Unicode assigns to no single script
_LONGEST_GRAM = 4
_BUCKETS = 4_194_301  # a prime; n-grams are counted by their hash
_SMOOTHING = 0.1


def is_byte_level(backend: Tokenizer) -> bool:
    return any(step["type"] == "ByteLevel" for step in steps_of(backend.pre_tokenizer))


def texts_of(tokens: Iterable[str], backend: Tokenizer) -> list[str]:
    """Return the text that each token stands for, with a space for the word marker.

    >>> from tokenizers import models, pre_tokenizers
    >>> backend = Tokenizer(models.BPE())
    >>> texts_of(["▁für", "<0x41>"], backend)
    [' für', '']
    >>> backend.pre_tokenizer = pre_tokenizers.ByteLevel()
    >>> texts_of(["ĠfÃ¼r"], backend)
    [' für']
    """
    if is_byte_level(backend):
        decode = decoders.ByteLevel().decode
        return [decode([token]) for token in tokens]
    suffix = getattr(backend.model, "end_of_word_suffix", None) or ""
    return [
        "" if BYTE_LIKE.fullmatch(token) else token.removesuffix(suffix).replace(WORD_START, " ")
        for token in tokens
    ]


@functools.cache
def _script_of(character: str) -> str | None:
    """Return the script of a letter or a mark. Digits and punctuation have none."""
    from fontTools.unicodedata import script

    name: str = script(character)
    return name if unicodedata.category(character)[0] in "LM" and name not in _SHARED else None


def name_of_script(script: str) -> str:
    """Return the name by which people know a script, such as "Latin"."""
    from fontTools.unicodedata import script_name

    return script_name(script)


def scripts_of(text: str) -> set[str]:
    """Return the scripts of the letters in `text`.

    >>> sorted(scripts_of("IT-отдел")), scripts_of("2018!")
    (['Cyrl', 'Latn'], set())
    """
    return set(filter(None, map(_script_of, text)))


def letters_by_script(counted: Iterable[tuple[str, int]]) -> Counter[str]:
    """Count the letters of each script, in texts that each come with a count.

    >>> letters_by_script([("да", 3), ("a1", 1)])
    Counter({'Cyrl': 6, 'Latn': 1})
    """
    letters: Counter[str] = Counter()
    for text, count in counted:
        for script in filter(None, map(_script_of, text)):
            letters[script] += count
    return letters


def likeness(texts: Sequence[str], languages: Mapping[str, Iterable[str]]) -> NDArray[np.float64]:
    """Say how much each of `texts` looks like the words of the language that it is most like.

    That is the mean, over its character n-grams, of the logarithm of how much commoner the n-gram
    is among the language's distinct words than among all of `texts`.

    >>> liked = likeness(["ing", "ung", "ość"], {"en": ["sing", "bring"], "de": ["Zeitung"]})
    >>> int(liked.argmin())
    2
    """
    grams = list(_grams(texts))
    sizes = np.maximum(sum(np.bincount(owners, minlength=len(texts)) for owners, _ in grams), 1)
    best = np.full(len(texts), -np.inf)
    for words in languages.values():
        total = np.zeros(len(texts))
        of_words = _grams([f" {word}" for word in words])
        for (owners, hashes), (_, theirs) in zip(grams, of_words, strict=True):
            found = np.bincount(theirs, minlength=_BUCKETS)[hashes]
            expected = np.bincount(hashes)[hashes] * len(theirs) / max(len(hashes), 1)
            ratios = np.log((found + _SMOOTHING) / (expected + _SMOOTHING))
            total += np.bincount(owners, ratios, len(texts))
        best = np.maximum(best, total / sizes)
    return best


def _grams(texts: Sequence[str]) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Yield for each length the n-grams of `texts`: the index of each one's text, and its hash."""
    lowered = [text.lower() for text in texts]
    points = np.frombuffer("".join(lowered).encode("utf-32-le"), "<u4").astype(np.intp)
    owners = np.repeat(np.arange(len(texts)), np.fromiter(map(len, lowered), np.intp))
    hashes = np.zeros(len(points), np.intp)
    for skipped in range(_LONGEST_GRAM):
        ends = owners[skipped:]
        hashes = (hashes[: len(ends)] * 1_000_003 + points[skipped:]) % _BUCKETS
        inside = owners[: len(ends)] == ends
        yield ends[inside], hashes[inside]
