"""Gathers the lines on which a sweep measures lengths, by language."""

from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa

from mtvocab.corpus.corpora import UNNAMED, Corpus
from mtvocab.errors import MtvocabError, suggest, warn, worded
from mtvocab.training.counting import LanguageCounts

MAX_HELD_OUT = 100_000  # lines of each language


def _options() -> str:
    return worded(command="--val-lang, or --val-src and --val-tgt", python="val=")


def training_lines(languages: Mapping[str, LanguageCounts]) -> dict[str, pa.Array]:
    """Return the first training lines of each language, and warn that they are not held out."""
    lines = _nonblank({name: each.samples for name, each in languages.items() if each.samples})
    warn(f"No held-out text was given ({_options()}), so lengths come from training lines.")
    return lines


def held_out_lines(held_out: Sequence[Corpus], trained: Collection[str]) -> dict[str, pa.Array]:
    """Read the first held-out lines of each language, and warn of languages that do not match."""
    lines: dict[str, list[str]] = {}
    for corpus in held_out:
        kept = [lines.setdefault(language, []) for language in corpus.languages]
        for block in corpus.blocks:
            for text, more in zip(kept, block, strict=True):
                text += more[: MAX_HELD_OUT - len(text)].to_pylist()
    if UNNAMED not in trained:
        for language in sorted(lines.keys() - trained):
            warn(
                f"There is held-out text for {language!r}, but no training text. "
                + suggest(language, trained)
            )
    return _nonblank(lines)


def _nonblank(lines: Mapping[str, list[str]]) -> dict[str, pa.Array]:
    """Return the lines as Arrow arrays, or raise if a language has only blank ones."""
    blank = [language for language, text in lines.items() if not any(map(str.strip, text))]
    if blank or not lines:
        where = f" in {', '.join(blank)}" if blank else ""
        raise MtvocabError(f"There are no sentences to measure{where}. Give some ({_options()}).")
    return {language: pa.array(text, pa.string()) for language, text in lines.items()}
