"""Defines `mtvocab check`, which lists and repairs the problems of an EOLE vocabulary file."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import Field

from mtvocab.cli.command import POSITIONAL, File, Writing
from mtvocab.errors import MtvocabError, UsageError
from mtvocab.toolkits.eole.vocab_file import Problem, check_vocab, write_eole_vocab
from mtvocab.toolkits.exchange import TOOLKITS, owner_of
from mtvocab.toolkits.fairseq import could_be_dictionary

_SHOWN_PER_KIND = 5


class Check(Writing):
    """List every problem of an EOLE vocabulary file; exit 1 if EOLE would reject it."""

    vocab: Annotated[File, POSITIONAL, Field(description="an EOLE vocabulary file")]
    fix: bool = Field(False, description="write a repaired copy to --out")
    out: File | None = Field(None, description="the file to write")

    def run(self) -> None:
        if self.fix != (self.out is not None):
            raise UsageError("--fix and --out FILE go together.")
        if self.out:
            self.claim(self.out, folder=False)
        self._refuse_other_formats()
        found = check_vocab(self.vocab)
        print(f"{self.vocab}: {'counted' if found.counted else 'token-only'}, {found.rows:,} rows")
        if could_be_dictionary(self.vocab):
            print("It could also be a fairseq dictionary, which `import --from fairseq` reads.")
        _print_problems(found.problems, self._describe)
        for config, ids in found.special_ids.items():
            print(f"With {config}:", ", ".join(f"{token} {id_}" for token, id_ in ids.items()))

        if self.out and found.repaired:
            write_eole_vocab(found.repaired, self.out)
            _print_problems(
                found.problems, lambda problem: f"Line {problem.line}: {problem.repair}"
            )
            print(f"Wrote {len(found.repaired):,} rows to {self.out}")
            if found.problems and not found.rejected:
                print("Its IDs may differ from those of a model trained with the original.")
        elif self.out:
            raise MtvocabError(
                f"{self.vocab}: cannot be repaired, since it has no tokens or is not UTF-8."
            )
        elif found.rejected:
            raise MtvocabError(f"EOLE would reject {self.vocab}. Repair it with --fix --out FILE.")
        else:
            print("EOLE can read this file.")

    def _refuse_other_formats(self) -> None:
        """Refuse a config, a model or another toolkit's file, which EOLE would take for words."""
        if self.vocab.is_file() and (owner := owner_of(self.vocab)):
            kind = TOOLKITS[owner].file_kind
            raise MtvocabError(
                f"{self.vocab}: is {kind}, not an EOLE vocabulary file. `mtvocab import` reads "
                "it, and `mtvocab verify` compares its IDs with a tokenizer's."
            )

    def _describe(self, problem: Problem) -> str:
        level = "error" if problem.fatal else "warning"
        return f"{self.vocab}:{problem.line}: {level}: {problem.what}"


def _print_problems(problems: Sequence[Problem], line: Callable[[Problem], str]) -> None:
    """Print the first problems of each kind, and sum up the rest."""
    seen: Counter[str] = Counter()
    for problem in problems:
        seen[problem.kind] += 1
        if seen[problem.kind] <= _SHOWN_PER_KIND:
            print(line(problem))
    last = {problem.kind: problem.line for problem in problems}
    for kind, total in seen.items():
        if total > _SHOWN_PER_KIND:
            print(f"... and {total - _SHOWN_PER_KIND:,} more {kind}, the last on line {last[kind]}")
