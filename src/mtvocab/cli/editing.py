"""Defines `mtvocab extend` and `mtvocab shrink`, which write an edit as files of the same kind."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from mtvocab._support.protection import protect
from mtvocab.cli.command import POSITIONAL, File, Files, Writing
from mtvocab.cli.inputs import Counting, HeldOut, Input
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.corpora import UNNAMED, Corpus, text_file
from mtvocab.editing.edits import (
    adapt,
    changes_between,
    editable,
    edited_tokens,
    extend,
    needs_of,
    shrink,
)
from mtvocab.editing.effects import Edit
from mtvocab.editing.saving import save_edit
from mtvocab.editing.scoring import with_bits_per_byte
from mtvocab.editing.stock import is_stock
from mtvocab.errors import UsageError
from mtvocab.formats.paths import is_hub_name
from mtvocab.models.adapting import require_adaptable, sharing_weights
from mtvocab.models.files import (
    ADAPTER_CONFIG,
    has_weights,
    load_model,
    require_plain_folder,
    require_text_folder,
)
from mtvocab.opening import Opened, open_tokenizer
from mtvocab.training.counting import Balance, LanguageCounts
from mtvocab.training.growing import Extension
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
    list_tokens: bool = Field(False, description="print each added or dropped token, with its ID")

    def open(self) -> tuple[Opened, Any]:
        """Open the tokenizer, and the model if it is wanted."""
        old = editable(open_tokenizer(self.dir, with_weights=self.with_model), self.side)
        source = old.path or self.dir
        if (source / ADAPTER_CONFIG).is_file():
            require_plain_folder(source)
        if is_stock(old) and (has_weights(source) or is_hub_name(self.dir)):
            require_text_folder(source)
        if is_stock(old):  # `transformers` has read the files, unnoticed
            protect(*source.glob("*"))
        names_a_file = self.out.suffix.lower() == ".json"
        if names_a_file and (self.with_model or not old.data):
            raise UsageError("This edit writes several files, so --out must be a folder.")
        self.claim(self.out, folder=not names_a_file)
        if not self.with_model:
            return old, None
        needs = needs_of(old)
        require_adaptable(model := load_model(source, keep_unused=True), needs)
        return old, model

    def finish(self, old: Opened, edit: Edit, model: Any, start_from: Mapping[str, str]) -> None:
        """Carry the model over, write everything, and say what changed."""
        new, source = edit.new, old.path or self.dir

        def adapted_copy(tokenizer: Opened) -> Any:
            return adapt(sharing_weights(model), old, tokenizer, self.side, {})

        if model:
            edit, before = with_bits_per_byte(edit, old, model, adapted_copy), _sizes_of(model)
            after = _sizes_of(adapt(model, old, new, self.side, start_from))
            sizes = {name: (before[name], after[name]) for name in before}
            edit = replace(edit, sizes={**edit.sizes, **sizes})
        lacks_model = not model and (is_hub_name(self.dir) or has_weights(source))
        left_out = save_edit(old, new, model, source, self.out, alone=lacks_model)
        print(edit, end="\n\n")
        if self.list_tokens:
            added, dropped, _ = changes_between(old, new, self.side)
            for sign, tokens in (("+", added), ("-", dropped)):
                for token, id_ in tokens.items():
                    print(sign, id_, json.dumps(token, ensure_ascii=False))
        print(f"Saved to {self.out}")
        if left_out:
            print(f"Left out, since they may hold the old vocabulary: {', '.join(left_out)}.")
        if model:
            print("The model came along, without an optimizer's state: train it from step 0.")
        elif lacks_model and edited_tokens(new, self.side) != edited_tokens(old, self.side):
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
        old, model = self.open()
        balance = Balance.part_of(self)

        def count(corpora: Sequence[Corpus]) -> Mapping[str, LanguageCounts]:
            return self.count(corpora, balance) if corpora or tables else {}

        edit = extend(
            old,
            self.side,
            Extension.part_of(self),
            corpora,
            count,
            balance,
            old_text=old_text,
            held_out=held_out,
            tables=tables,
            verbose=True,
        )
        self.finish(old, edit, model, self.start_from)


class Shrink(Editing, HeldOut, Counting, Shrinking):
    """Drop the tokens of other scripts than a text's, or go on to a size, and keep the order."""

    dir: _Edited  # again, because it comes before the files
    files: Annotated[Files, POSITIONAL] = Field((), description="text (default: as in training)")

    def run(self) -> None:
        corpora, held_out = self.corpora(self.files), self.splits()
        old, model = self.open()
        wanted = Shrinking.part_of(self)
        edit = shrink(old, self.side, wanted, corpora, held_out=held_out, verbose=True)
        self.finish(old, edit, model, {})


def _sizes_of(model: Any) -> dict[str, float]:
    """Return the size of a model, by the names of the table's rows. What is tied counts once."""
    weights = list(model.parameters())
    return {
        "Parameters": sum(tensor.numel() for tensor in weights),
        "Megabytes": sum(tensor.nbytes for tensor in weights) / 1e6,
    }
