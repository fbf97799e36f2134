"""Language balance: how many times each side, or corpus, counts when the merges are learned."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from mtvocab.errors import UsageError, suggest
from mtvocab.settings import Options
from mtvocab.training.counting import SideCounts
from mtvocab.training.thinning import UNIT

Weight = Annotated[float, Field(ge=1 / UNIT, le=10_000)]


class Balance(Options):
    weights: dict[str, Weight] = Field(
        {}, description="count a side or a file several times, as in src=4 or news.de=0.5"
    )
    temperature: float = Field(
        1.0, ge=1, description="even out the sides: 1 leaves them as they are, 5 nearly levels them"
    )

    def corpora(self, sides: Sequence[str], inputs: Sequence[str]) -> set[str]:
        """The inputs that have weights of their own, and so must be counted apart."""
        for name in self.weights:
            if name not in sides and name not in inputs:
                raise UsageError(
                    f"There is a weight for {name!r}, which is neither a side nor an input. "
                    + suggest(name, dict.fromkeys([*sides, *inputs]))
                )
        return self.weights.keys() - set(sides)

    def side_weights(self, sides: Mapping[str, SideCounts]) -> dict[str, float]:
        """With temperature T, a side of n characters counts as if it had n^(1/T), scaled up."""
        weights = {name: self.weights.get(name, 1.0) for name in sides}
        if self.temperature == 1:
            return weights
        sizes = {name: max(side.characters(), 1) for name, side in sides.items()}
        largest, power = max(sizes.values()), 1 - 1 / self.temperature
        return {name: weights[name] * (largest / sizes[name]) ** power for name in sides}

    def multipliers(self, sides: Mapping[str, SideCounts]) -> Iterator[tuple[str, str | None, int]]:
        """Each side, each corpus in it, and the factors that sum them to the weighted counts."""
        for name, weight in self.side_weights(sides).items():
            whole = max(round(UNIT * weight), 1)
            yield name, None, whole
            for corpus in sides[name].corpora:
                yield name, corpus, max(round(UNIT * weight * self.weights[corpus]), 1) - whole
