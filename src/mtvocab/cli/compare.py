"""Defines `mtvocab compare`."""

import json
from typing import Annotated

from pydantic import Field

from mtvocab.analysis.comparison import compare_corpora
from mtvocab.cli.command import POSITIONAL, Command, Files
from mtvocab.cli.inputs import TextFiles
from mtvocab.errors import UsageError


class Compare(Command, TextFiles):
    """Measure any tokenizers on the same text, each with its own library."""

    tokenizers: Annotated[tuple[str, ...], POSITIONAL] = Field(
        description="saved folders, checkpoints, Hub names, SentencePiece models or tokenizer.json"
    )
    text: Files = Field((), description="text files, or - for stdin")
    as_json: bool = Field(
        False, alias="json", description="print an object keyed by tokenizer, then by text"
    )

    def run(self) -> None:
        corpora = self.corpora(list(dict.fromkeys(self.text)))
        if not corpora:
            raise UsageError("There is no text to measure. Give --text FILE, or --lang de=FILE.")
        result = compare_corpora(self.tokenizers, corpora, progress=True)
        print(
            json.dumps(result.as_dict(), indent=2, ensure_ascii=False) if self.as_json else result
        )
