"""Decides how many times each language, or each corpus, counts when the merges are learned."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from mtvocab.corpus.corpora import LANGUAGE_CODE, UNNAMED, Corpus
from mtvocab.errors import UsageError, suggest, warn
from mtvocab.settings import Options
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.thinning import UNIT

_MAX_WEIGHT = 10_000
Weight = Annotated[float, Field(ge=1 / UNIT, le=_MAX_WEIGHT)]

_BY_LANGUAGE = "Name each language: --lang de=FILE fr=FILE, or in Python {'de': ..., 'fr': ...}."
# In a file's name these mean compressed, truecased, lowercased and cut by SentencePiece.
_NOT_LANGUAGES = {"gz", "xz", "tc", "lc", "sp"}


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
            warn(
                f"temperature has no effect: it evens out languages, and all the text is "
                f"{languages[0]!r}. {_BY_LANGUAGE}"
            )
        elif self.temperature != 1:
            _warn_if_a_side_mixes_languages(corpora)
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


def _warn_if_a_side_mixes_languages(corpora: Sequence[Corpus]) -> None:
    """Warn if the names of one side's files show several languages."""
    for side in ("src", "tgt", UNNAMED):
        codes = {_code_in(corpus.name) for corpus in corpora if corpus.languages == (side,)}
        if len(found := sorted(filter(None, codes))) > 1:
            warn(
                f"By its files' names, {side!r} holds several languages ({', '.join(found)}), but "
                f"temperature weighs it as one, so the small ones gain nothing. {_BY_LANGUAGE}"
            )


def _code_in(file: str) -> str | None:
    """Return the last language code between the dots of a file's name, if there is one.

    >>> [_code_in(name) for name in ("a/train.de-en.de.gz", "fr.txt", "news.de-en.txt")]
    ['de', 'fr', None]
    """
    parts = [part for part in Path(file).name.split(".") if part not in _NOT_LANGUAGES]
    return next((part for part in reversed(parts) if re.fullmatch(LANGUAGE_CODE, part)), None)
