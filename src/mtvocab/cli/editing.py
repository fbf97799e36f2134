"""Defines `mtvocab extend` and `mtvocab shrink`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from mtvocab.cli.command import POSITIONAL, File, Files, Writing
from mtvocab.cli.inputs import Counting, HeldOut, Input
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.corpora import UNNAMED, Corpus, text_file
from mtvocab.editing.edits import Edit, run_extension, run_shrinking
from mtvocab.editing.files import Original, model_sizes
from mtvocab.editing.ours import OurEditor
from mtvocab.errors import UsageError
from mtvocab.models.files import load_model
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.extension import Extension
from mtvocab.training.shrinking import Shrinking

_Edited = Annotated[
    File,
    POSITIONAL,
    Field(description="a saved tokenizer, a checkpoint, a Hub name or a SentencePiece model"),
]


class Editing(Writing):
    """Holds what both edits do before and after their own work."""

    dir: _Edited
    out: File = Field(description="the folder to write")
    side: Role | None = Field(
        None, description="which of two separate vocabularies, or of OPUS-MT's models, to edit"
    )
    with_model: bool = Field(False, description="also carry over the model that is saved in DIR")

    def open(self) -> tuple[Original, Any]:
        """Open the tokenizer, and the model if it is wanted."""
        original = Original.open(self.dir, self.side, with_model=self.with_model)
        is_ours = isinstance(original.editor, OurEditor)
        names_a_file = self.out.suffix.lower() == ".json"
        if names_a_file and (self.with_model or not is_ours):
            raise UsageError("This edit writes several files, so --out must be a folder.")
        self.claim(self.out, folder=not names_a_file)
        if not self.with_model:
            return original, None
        model = (
            load_model(original.path, keep_unused=True)
            if original.path.is_dir() or is_ours
            else None
        )
        original.editor.require_adaptable(model)
        return original, model

    def save(
        self, original: Original, edit: Edit, model: Any, start_from: Mapping[str, str]
    ) -> None:
        """Carry the model over, write everything, and say what changed."""
        sizes = {}
        if model:
            before = model_sizes(model)
            after = model_sizes(edit.new.adapt(model, edit.old, start_from))
            sizes = {name: (before[name], after[name]) for name in before}
        original.save(edit, self.out, model)
        print(edit.summary(sizes), f"Saved to {self.out}", sep="\n\n")
        if model:
            print("The model came along, without an optimizer's state: train it from step 0.")
        elif original.has_weights and edit.new.tokens != edit.old.tokens:
            print("That is the tokenizer alone. Pass --with-model to get a model that fits it.")


class Extend(Editing, Input, Extension, Balance):
    """Add characters, subwords, tags and symbols to a tokenizer or checkpoint, and keep its IDs."""

    old_text: Files = Field(
        (), description="text of the old languages, to spare it and to see how much changes"
    )
    start_from: dict[str, str] = Field(
        {}, description="the old token whose rows a new one starts from, as in ukr_Cyrl=rus_Cyrl"
    )

    def run(self) -> None:
        if self.start_from and not self.with_model:
            raise UsageError("--start-from chooses rows of the model, so it needs --with-model.")
        corpora, held_out, tables = self.corpora(), self.splits(), self.count_tables().corpora
        old_text = [text_file(path, UNNAMED, self.text_reading()) for path in self.old_text]
        original, model = self.open()
        balance = Balance.part_of(self)

        def count(corpora: Sequence[Corpus]) -> Mapping[str, LanguageCounts]:
            return self.count(corpora, balance) if corpora or tables else {}

        edit = run_extension(
            original.editor,
            Extension.part_of(self),
            corpora,
            count,
            balance,
            old_text=old_text,
            held_out=held_out,
            other_inputs=tables,
            progress=True,
        )
        self.save(original, edit, model, self.start_from)


class Shrink(Editing, HeldOut, Counting, Shrinking):
    """Drop the tokens that some text does not need, or the rarest, and keep the order."""

    dir: _Edited  # again, because it comes before the files
    files: Annotated[Files, POSITIONAL] = Field((), description="text (default: as in training)")

    def run(self) -> None:
        corpora, held_out = self.corpora(self.files), self.splits()
        original, model = self.open()
        edit = run_shrinking(original.editor, Shrinking.part_of(self), corpora, held_out=held_out)
        self.save(original, edit, model, {})
