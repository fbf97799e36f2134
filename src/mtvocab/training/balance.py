"""Language balance: how many times each language, or corpus, counts when the merges are learned."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from mtvocab.errors import UsageError, suggest
from mtvocab.settings import Options
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.thinning import UNIT

Weight = Annotated[float, Field(ge=1 / UNIT, le=10_000)]


class Balance(Options):
    weights: dict[str, Weight] = Field(
        {}, description="count a language or a file several times, as in src=4 or news.de=0.5"
    )
    temperature: float = Field(
        1.0, ge=1, description="even out the languages: 1 changes nothing, 5 nearly levels them"
    )

    def corpora(self, languages: Sequence[str], inputs: Sequence[str]) -> set[str]:
        """The inputs that have weights of their own, and so must be counted apart."""
        for name in self.weights:
            if name not in languages and name not in inputs:
                raise UsageError(
                    f"There is a weight for {name!r}, which is neither a language nor an input. "
                    + suggest(name, dict.fromkeys([*languages, *inputs]))
                )
        return self.weights.keys() - set(languages)

    def language_weights(self, languages: Mapping[str, LanguageCounts]) -> dict[str, float]:
        """At temperature T, a language of n characters counts as if it had n^(1/T), scaled up."""
        weights = {name: self.weights.get(name, 1.0) for name in languages}
        if self.temperature == 1:
            return weights
        sizes = {name: max(language.characters(), 1) for name, language in languages.items()}
        largest, power = max(sizes.values()), 1 - 1 / self.temperature
        return {name: weights[name] * (largest / sizes[name]) ** power for name in languages}

    def multipliers(
        self, languages: Mapping[str, LanguageCounts]
    ) -> Iterator[tuple[str, str | None, int]]:
        """Each language, each corpus in it, and the factors that sum them to weighted counts."""
        for name, weight in self.language_weights(languages).items():
            whole = max(round(UNIT * weight), 1)
            yield name, None, whole
            for corpus in languages[name].corpora:
                yield name, corpus, max(round(UNIT * weight * self.weights[corpus]), 1) - whole
