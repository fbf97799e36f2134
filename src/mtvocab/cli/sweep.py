"""`mtvocab sweep`."""

import json

from pydantic import Field

from mtvocab._support.progress import announce
from mtvocab.analysis.sweep import EMBEDDING_DIM, SIZES, check_sizes, sweep_counts
from mtvocab.cli.command import File, Writing
from mtvocab.cli.inputs import Input
from mtvocab.errors import UsageError
from mtvocab.settings import Settings
from mtvocab.training.balance import Balance


class Sweep(Writing, Input, Settings, Balance):
    """Compare vocabulary sizes, joint beside separate, from one training."""

    sizes: tuple[str, ...] = Field(tuple(map(str, SIZES)), description="total sizes to compare")
    embedding_dim: int = Field(EMBEDDING_DIM, gt=0, description="for the count of parameters")
    as_json: bool = Field(False, alias="json", description="print JSON")
    out: File | None = Field(None, description="save --vocab-size, or else the recommended size")
    separate: bool = Field(False, description="save separate vocabularies, of half that size each")

    def run(self) -> None:
        chosen = self.vocab_size if "vocab_size" in self.model_fields_set else None
        if (chosen or self.separate) and not self.out:
            raise UsageError("--vocab-size and --separate choose what to save, so they need --out.")
        sizes = [size.strip() for size in ",".join(self.sizes).split(",")]
        checked = check_sizes([*sizes, *filter(None, [chosen])])
        sources, held_out = self.sources(), self.held_out()
        if self.out:
            self.claim(self.out)
        settings, balance = Settings.part_of(self), Balance.part_of(self)
        counts = self.count(sources, balance)
        result = sweep_counts(
            counts, held_out, checked, settings, balance, self.embedding_dim, True
        )
        print(json.dumps(result.as_dict(), indent=2) if self.as_json else result)
        if self.out:
            result.save(self.out, chosen, separate=self.separate)
            announce(f"Saved to {self.out}")
