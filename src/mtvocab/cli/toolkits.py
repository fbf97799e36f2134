"""`mtvocab export`, `mtvocab import` and `mtvocab check`."""

from typing import Annotated, Literal

from pydantic import Field

from mtvocab.cli.command import POSITIONAL, File, Files, Folder, Writing
from mtvocab.cli.inputs import by_side
from mtvocab.core import folder
from mtvocab.errors import MtvocabError, UsageError
from mtvocab.formats.loading import load
from mtvocab.toolkits import EXPORTERS
from mtvocab.toolkits.eole.checking import check_vocab
from mtvocab.toolkits.eole.importing import ImportOptions
from mtvocab.toolkits.eole.vocab_file import write_eole_vocab

VocabFile = Annotated[File, POSITIONAL, Field(description="an EOLE vocabulary file")]


class Export(Writing):
    """Write a vocabulary, subword model and eole.yaml that give EOLE the same IDs."""

    dir: Folder
    to: Literal["eole"] = Field("eole", description="the format")
    out: File = Field(description="the folder to write")
    src: Files = Field((), description="count frequencies on this source text, not as in training")
    tgt: Files = Field((), description="and on this target text")
    counts: bool = Field(True, description="--no-counts writes a token-only vocabulary")

    def run(self) -> None:
        sources = by_side(self.src, self.tgt)
        self.claim(self.out)
        export = EXPORTERS[self.to]
        config = export(load(self.dir), self.out, sources, counts=self.counts, progress=True)
        print(f"Checked and exported. Add data, model and training to {config}")


class Import(Writing, ImportOptions):
    """Make a tokenizer of an EOLE vocabulary."""

    vocab: VocabFile
    format: Literal["eole"] = Field("eole", alias="from", description="the format")
    out: File = Field(description="the folder to write")

    def run(self) -> None:
        self.claim(self.out)
        data = self.convert(self.vocab)
        folder.save(data, self.out)
        for name, vocabulary in data.vocabularies().items():
            ids = vocabulary.original_ids or []
            print(
                f"{name.capitalize()} vocabulary: {len(ids):,} tokens, of which "
                f"{len(ids) - len(set(ids)):,} are pieces that the model needs and the file lacks"
            )
        print(f"Saved to {self.out}, with EOLE's IDs as original_ids")


class Check(Writing):
    """List every problem of an EOLE vocabulary file; exit 1 if EOLE would reject it."""

    vocab: VocabFile
    fix: bool = Field(False, description="write a repaired copy to --out")
    out: File | None = Field(None, description="the file to write")

    def run(self) -> None:
        if self.fix != (self.out is not None):
            raise UsageError("--fix and --out FILE go together.")
        if self.out:
            self.claim(self.out)
        found = check_vocab(self.vocab)
        print(f"{self.vocab}: {'counted' if found.counted else 'token-only'}, {found.rows:,} rows")
        for problem in found.problems:
            level = "error" if problem.fatal else "warning"
            print(f"{self.vocab}:{problem.line}: {level}: {problem.what}")
        for config, ids in found.special_ids.items():
            print(f"With {config}:", ", ".join(f"{token} {id_}" for token, id_ in ids.items()))

        if self.out and found.repaired:
            write_eole_vocab(found.repaired, self.out)
            for problem in found.problems:
                print(f"Line {problem.line}: {problem.repair}")
            print(f"Wrote {len(found.repaired):,} rows to {self.out}")
            if found.problems and not found.rejected:
                print("Its IDs may differ from those of a model trained with the original.")
        elif self.out:
            raise MtvocabError(f"{self.vocab}: cannot be repaired. It needs tokens, in UTF-8.")
        elif found.rejected:
            raise MtvocabError(f"EOLE would reject {self.vocab}. Repair it with --fix --out FILE.")
        else:
            print("EOLE can read this file.")
