"""Decides how many times each language, or each corpus, counts when the merges are learned."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import UsageError, suggest, worded
from mtvocab.settings import Options
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.thinning import UNIT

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
