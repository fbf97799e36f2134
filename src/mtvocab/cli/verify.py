"""`mtvocab verify`."""

import dataclasses
import json
from typing import Annotated

from pydantic import Field

from mtvocab.cli.command import POSITIONAL, Command, File, Files
from mtvocab.corpus.corpora import text_file
from mtvocab.errors import MtvocabError
from mtvocab.formats.loading import load
from mtvocab.formats.paths import PathKind, kind_of
from mtvocab.formats.tokenizer_json import ForeignTokenizerError
from mtvocab.toolkits.verify.pretrained import Pretrained
from mtvocab.toolkits.verify.verdict import Verdict
from mtvocab.toolkits.verify_dispatch import verify_data, verify_pretrained


class Verify(Command):
    """Check that another toolkit's config, model or vocabulary gives the same IDs; else exit 1."""

    dir: Annotated[File, POSITIONAL, Field(description="a tokenizer, or a pretrained checkpoint")]
    other: Annotated[
        File,
        POSITIONAL,
        Field(description="an EOLE config, a model's folder, or anything that `import` reads"),
    ]
    text: Files = Field((), description="compare on this text too, a sentence a line")
    strict: bool = Field(False, description="also exit 1 if something could not be checked")
    as_json: bool = Field(False, alias="json", description="print JSON")

    def run(self) -> None:
        verdict = self._verdict()
        if self.as_json:
            answer = {"same": bool(verdict), "answer": verdict.answer}
            print(json.dumps(answer | dataclasses.asdict(verdict), indent=2))
        else:
            print(verdict)
        if not verdict:
            raise MtvocabError(f"{self.other} does not give the IDs of {self.dir}.")
        if self.strict and verdict.unchecked:
            raise MtvocabError(f"{self.other} was not checked in full, which --strict asks for.")

    def _verdict(self) -> Verdict:
        texts = [text_file(path, "text") for path in self.text]
        # A checkpoint may happen to load as one of ours, but its model follows its own rules.
        against_itself = self.dir.resolve() == self.other.resolve()
        if against_itself and kind_of(self.dir) is PathKind.CHECKPOINT:
            return verify_pretrained(Pretrained.open(self.dir), self.other, texts)
        try:
            data = load(self.dir)
        except ForeignTokenizerError:
            if kind_of(self.dir) not in (PathKind.CHECKPOINT, PathKind.SENTENCEPIECE):
                raise
            return verify_pretrained(Pretrained.open(self.dir), self.other, texts)
        return verify_data(data, self.other, texts)
