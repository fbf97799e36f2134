"""Defines `mtvocab sweep`."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from mtvocab._support.progress import announce
from mtvocab.analysis.sweep import EMBEDDING_DIM, SIZES, can_be_separate, check_sizes, sweep_counts
from mtvocab.cli.command import File, Writing
from mtvocab.cli.inputs import Input
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import UsageError
from mtvocab.settings import PairOptions, Settings
from mtvocab.training.balance import Balance


class Sweep(Writing, Input, Settings, Balance, PairOptions):
    """Compare vocabulary sizes, joint beside separate, from one training."""

    sizes: tuple[str, ...] = Field(tuple(map(str, SIZES)), description="total sizes to compare")
    embedding_dim: int = Field(EMBEDDING_DIM, gt=0, description="for the count of parameters")
    as_json: bool = Field(False, alias="json", description="print JSON")
    out: File | None = Field(None, description="save --vocab-size, or else the recommended size")
    separate: bool = Field(False, description="save separate vocabularies, of half that size each")

    def run(self) -> None:
        chosen = self.vocab_size if "vocab_size" in self.model_fields_set else None
        for_saving = self.model_fields_set & {"vocab_size", *PairOptions.model_fields}
        if (for_saving or self.separate) and not self.out:
            raise UsageError(
                "--vocab-size, --separate, --source-eos and --model-max-length choose what to "
                "save, so they need --out."
            )
        sizes = [size.strip() for size in ",".join(self.sizes).split(",")]
        checked = check_sizes([*sizes, *filter(None, [chosen])])
        settings, corpora = Settings.for_training(dict(Settings.part_of(self))), self.corpora()
        if self.out:
            self._check_output(self.out, [*corpora, *self.count_tables().corpora])
        held_out = self.held_out()
        balance = Balance.part_of(self)
        languages = self.count(corpora, balance)
        result = sweep_counts(
            languages, held_out, checked, settings, balance, self.embedding_dim, progress=True
        )
        print(json.dumps(result.as_dict(), indent=2) if self.as_json else result)
        if self.out:
            result.save(self.out, chosen, separate=self.separate, **dict(PairOptions.part_of(self)))
            announce(f"Saved to {self.out}")

    def _check_output(self, out: Path, corpora: Sequence[Corpus]) -> None:
        """Refuse before the work what could not be saved after it."""
        is_folder = out.suffix.lower() != ".json"
        languages = {language for corpus in corpora for language in corpus.languages}
        if self.separate and not can_be_separate(languages):
            raise UsageError(
                f"--separate needs exactly two languages, but got {sorted(languages)}. "
                "Give --src and --tgt, or save the joint vocabulary."
            )
        if self.separate and not is_folder:
            raise UsageError("--separate writes two vocabularies, so --out must be a folder.")
        self.claim(out, folder=is_folder)
