"""Defines `mtvocab verify`."""

import dataclasses
import json
from typing import Annotated

from pydantic import Field

from mtvocab.cli.command import POSITIONAL, Command, File, Files, Folder
from mtvocab.corpus.corpora import text_file
from mtvocab.errors import MtvocabError
from mtvocab.verifying.verify import verify_on


class Verify(Command):
    """Check that another toolkit's config, model or vocabulary gives the same IDs; else exit 1."""

    dir: Folder
    other: Annotated[
        File,
        POSITIONAL,
        Field(description="an EOLE config, a model's folder or Hub name, or what `import` reads"),
    ]
    text: Files = Field((), description="compare on this text too, a sentence a line")
    strict: bool = Field(False, description="also exit 1 if something could not be checked")
    as_json: bool = Field(False, alias="json", description="print JSON")

    def run(self) -> None:
        verdict = verify_on(self.dir, self.other, [text_file(path, "text") for path in self.text])
        if self.as_json:
            answer = {"same": bool(verdict), "answer": verdict.answer}
            print(json.dumps(answer | dataclasses.asdict(verdict), indent=2))
        else:
            print(verdict)
        if not verdict:
            raise MtvocabError(f"{self.other} does not give the IDs of {self.dir}.")
        if self.strict and verdict.unchecked:
            raise MtvocabError(f"{self.other} was not checked in full, which --strict asks for.")
