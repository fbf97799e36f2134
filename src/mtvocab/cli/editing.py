"""`mtvocab extend` and `mtvocab shrink`."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from mtvocab.analysis.corpus import measure_corpus
from mtvocab.analysis.edits import extension_summary, shrinking_summary
from mtvocab.cli.command import POSITIONAL, File, Files, Folder, Writing
from mtvocab.cli.inputs import Counting, Input
from mtvocab.core import folder
from mtvocab.core.renumbering import edited, role_to_edit
from mtvocab.core.vocabulary import Role, TokenizerData
from mtvocab.corpus.corpora import UNNAMED, all_lines, text_file
from mtvocab.errors import UsageError, warn
from mtvocab.formats.loading import load
from mtvocab.models.adapting import adapt_to_ours, require_adaptable
from mtvocab.models.files import has_weights, load_model, save_model
from mtvocab.models.fit import Needs
from mtvocab.training.balance import Balance
from mtvocab.training.extension import Extension, extend
from mtvocab.training.shrinking import Shrinking, shrink


class Editing(Writing):
    dir: Folder
    out: File = Field(description="the folder to write")
    side: Role | None = Field(None, description="which of two separate vocabularies to edit")
    with_model: bool = Field(False, description="also carry over the model that is saved in DIR")

    def open(self) -> tuple[TokenizerData, Role, Any]:
        """The tokenizer, the side to edit, and the model if it is wanted."""
        alone = self.out.suffix.lower() == ".json"
        if alone and self.with_model:
            raise UsageError("--with-model writes several files, so --out must be a folder.")
        self.claim(self.out, folder=not alone)
        role = role_to_edit(data := load(self.dir), self.side)
        if self.with_model:
            require_adaptable(model := load_model(self.dir), Needs.of(data))
            return data, role, model
        if has_weights(self.dir):
            warn(f"The model in {self.dir} will not fit the new tokenizer. Pass --with-model.")
        return data, role, None

    def save(self, old: TokenizerData, new: TokenizerData, model: Any, summary: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            if model:
                save_model(adapt_to_ours(model, old, new), Path(scratch))
            beside = {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
        folder.save(new, self.out, beside=beside)
        print(summary, f"Saved to {self.out}", sep="\n\n")
        if model:
            print("The model came along, without an optimizer's state: train it from step 0.")


class Extend(Editing, Input, Extension, Balance):
    """Add characters, merges, tags and symbols to a tokenizer, and keep every ID."""

    old_text: Files = Field((), description="text of the old languages, to see how much changes")

    def run(self) -> None:
        corpora, splits = self.corpora(), self.splits()
        old_text = [text_file(path, UNNAMED) for path in self.old_text]
        data, role, model = self.open()
        balance, has_text = Balance.part_of(self), corpora or self.count_tables().corpora
        languages = self.count(corpora, balance) if has_text else {}
        old = data.of(role)
        new = extend(old, languages, Extension.part_of(self), balance, progress=True)
        old_lines = all_lines(old_text) if old_text else None
        result, parts = edited(data, role, new), [extension_summary(old, new, languages, old_lines)]
        for name, text in splits.items():
            stats = measure_corpus(result, text, progress=True)
            parts.append(f"{name.capitalize()} text\n{stats.brief().text()}")
            for warning in stats.warnings():
                warn(warning)
        self.save(data, result, model, "\n\n".join(parts))


class Shrink(Editing, Counting, Shrinking):
    """Drop the tokens that some text does not need, or the rarest, and keep the order."""

    dir: Folder  # again, because it comes before the files
    files: Annotated[Files, POSITIONAL] = Field((), description="text (default: as in training)")

    def run(self) -> None:
        corpora = self.corpora(self.files)
        data, role, model = self.open()
        new = shrink(old := data.of(role), corpora, Shrinking.part_of(self))
        self.save(data, edited(data, role, new), model, shrinking_summary(old, new))
