"""Defines `mtvocab extend` and `mtvocab shrink`, which write an edit as files of the same kind."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from mtvocab._support.output import Content, scratch_folder, write_files
from mtvocab._support.protection import protect, reading_own_output
from mtvocab.cli.command import POSITIONAL, File, Files, Writing
from mtvocab.cli.inputs import Counting, HeldOut, Input
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.corpora import UNNAMED, Corpus, text_file
from mtvocab.editing.edits import adapt, editable, edited_tokens, extend, needs_of, shrink
from mtvocab.editing.effects import Edit
from mtvocab.editing.stock import is_stock, require_same_setup
from mtvocab.errors import MtvocabError, UsageError
from mtvocab.formats import stock_folder
from mtvocab.formats.paths import is_hub_name, stock_tokenizer
from mtvocab.models.adapting import require_adaptable
from mtvocab.models.files import (
    ADAPTER_CONFIG,
    CONFIG,
    GENERATION_CONFIG,
    has_weights,
    load_model,
    read_settings,
    renumbered_settings,
    require_plain_folder,
    save_model,
)
from mtvocab.opening import Opened, open_tokenizer
from mtvocab.training.counting import Balance, LanguageCounts
from mtvocab.training.growing import Extension
from mtvocab.training.shrinking import Shrinking

# What an earlier checkpoint may have left in the output, and some reader would prefer to ours.
_TOKENIZER_FILE = re.compile(
    r"(tokenizer|vocab|target_vocab|added_tokens|special_tokens_map)\.json|merges\.txt"
    r"|(spiece|sentencepiece\.bpe|tokenizer)\.model|(source|target)\.spm"
    r"|chat_template\.jinja|token_counts\.parquet"
)
_SHARD = r"(-\d+-of-\d+)?"
_WEIGHTS_FILE = re.compile(
    rf"(model{_SHARD}\.safetensors|pytorch_model{_SHARD}\.bin)(\.index\.json)?"
)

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

    def open(self) -> tuple[Opened, Any]:
        """Open the tokenizer, and the model if it is wanted."""
        old = editable(open_tokenizer(self.dir, with_weights=self.with_model), self.side)
        source = old.path or self.dir
        if (source / ADAPTER_CONFIG).is_file():
            require_plain_folder(source)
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
        if model:
            before = _sizes_of(model)
            after = _sizes_of(adapt(model, old, new, self.side, start_from))
            sizes = {name: (before[name], after[name]) for name in before}
            edit = replace(edit, sizes={**edit.sizes, **sizes})
        had_weights = is_hub_name(self.dir) or has_weights(source)
        self._save(old, new, model, had_weights=had_weights)
        print(edit, f"Saved to {self.out}", sep="\n\n")
        if model:
            print("The model came along, without an optimizer's state: train it from step 0.")
        elif had_weights and edited_tokens(new, self.side) != edited_tokens(old, self.side):
            print("That is the tokenizer alone. Pass --with-model to get a model that fits it.")

    def _save(self, old: Opened, new: Opened, model: Any, *, had_weights: bool) -> None:
        """Write the edited tokenizer, with `model` if there is one, all at once or not at all."""
        source, stale = old.path or self.dir, []
        with scratch_folder(self.out) as scratch:
            if model:
                save_model(model, scratch, like=source)
                stale.append(_WEIGHTS_FILE)
            if is_stock(new):
                new.native.save_pretrained(scratch)
                if not had_weights:  # then no weights can disagree with the configs
                    _write_renumbered_configs(source, scratch, old, new)
                _require_loads_as_meant(scratch, new, model)
                stale.append(_TOKENIZER_FILE)
            elif not new.data:
                (scratch / source.name).write_bytes(new.native.serialized_model_proto())
            left = (p.name for p in self.out.glob("*") for name in stale if name.fullmatch(p.name))
            written = (path for path in scratch.rglob("*") if path.is_file())
            files: dict[str, Content] = dict.fromkeys(left)  # no content, so they are removed
            files |= {path.relative_to(scratch).as_posix(): path for path in written}
            if new.data:
                stock_folder.save(new.data, self.out, beside=files)
            else:
                write_files(self.out, files)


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
    """Drop the tokens that some text does not need, or the rarest, and keep the order."""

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


def _write_renumbered_configs(source: Path, scratch: Path, old: Opened, new: Opened) -> None:
    """Copy the configs of a model that has no weights, with the new IDs and sizes."""
    ids = new.source.ids
    new_ids = {id_: ids[token] for token, id_ in old.source.ids.items() if token in ids}
    for name in (CONFIG, GENERATION_CONFIG):
        if settings := read_settings(source / name):
            sizes = settings.keys() & {"vocab_size", "decoder_vocab_size"}
            settings |= renumbered_settings(settings, new_ids) | dict.fromkeys(sizes, len(ids))
            (scratch / name).write_text(json.dumps(settings, indent=2) + "\n")


@reading_own_output()
def _require_loads_as_meant(folder: Path, new: Opened, model: Any) -> None:
    """Have the stock classes load what was written, and compare it with what was meant."""
    require_same_setup(new, loaded := open_tokenizer(stock_tokenizer(folder)), new.source.ids)
    if not model:
        return
    require_adaptable(reloaded := load_model(folder), needs_of(loaded))
    for layer in ("get_input_embeddings", "get_output_embeddings"):
        ours, theirs = (getattr(each, layer)() for each in (model, reloaded))
        if ours is not None and not ours.weight.equal(theirs.weight):
            raise MtvocabError(
                f"A saved {type(model).__name__} does not load with the rows that it was given, "
                "so nothing was written. Check that the original loads and saves unchanged."
            )
