"""Opens the folder, file or Hub name that a command edits, and writes the result in its kind."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mtvocab._support.atomic import Content, scratch_folder, write_files
from mtvocab._support.protection import protect, reading_own_output
from mtvocab.core import folder
from mtvocab.core.vocabulary import Role
from mtvocab.editing.editor import Editor
from mtvocab.editing.edits import Edit
from mtvocab.editing.opening import REMOTE_CODE, editor_of
from mtvocab.editing.ours import OurEditor
from mtvocab.editing.piece_model import PieceEditor, PieceModel
from mtvocab.editing.pretrained import StockEditor
from mtvocab.errors import MtvocabError
from mtvocab.formats import stock_folder
from mtvocab.formats.loading import ForeignTokenizerError, load
from mtvocab.formats.paths import (
    PathKind,
    download,
    is_hub_name,
    kind_of,
    main_file,
    stock_tokenizer,
)
from mtvocab.models import files as model_files
from mtvocab.models.files import CONFIG, GENERATION_CONFIG, read_settings
from mtvocab.models.token_ids import renumbered_settings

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


@dataclass(frozen=True)
class Original:
    """Holds what a command was given to edit."""

    path: Path  # of the folder or the file; for a name on the Hub, of the download
    editor: Editor
    has_weights: bool

    @classmethod
    def open(cls, path: Path, side: Role | None, *, with_model: bool) -> Self:
        """Open a tokenizer of any kind, and refuse what cannot be edited before any work."""
        if on_hub := is_hub_name(path):
            path = download(path.as_posix(), with_weights=with_model)
        if path.name == folder.TOKENIZER and kind_of(path.parent) is PathKind.CHECKPOINT:
            path = path.parent
        if (path / model_files.ADAPTER_CONFIG).is_file() or with_model:
            model_files.require_plain_folder(path)
        return cls(path, _editor_at(path, side), on_hub or model_files.has_weights(path))

    def save(self, edit: Edit, out: Path, model: Any) -> None:
        """Write the edited tokenizer, with `model` if there is one, all at once or not at all."""
        new = edit.new
        with scratch_folder(out) as scratch:
            if model:
                model_files.save_model(model, scratch, like=self.path)
            if isinstance(new, StockEditor):
                self._write_stock(edit.old, new, scratch, model)
            elif isinstance(new, PieceEditor):
                (scratch / self.path.name).write_bytes(new.model.proto.SerializeToString())
            written = (path for path in scratch.rglob("*") if path.is_file())
            files: dict[str, Content] = {p.relative_to(scratch).as_posix(): p for p in written}
            stale = [_WEIGHTS_FILE] if model else []
            stale += [_TOKENIZER_FILE] if isinstance(new, StockEditor) else []
            left = (
                path.name for path in out.glob("*") for name in stale if name.fullmatch(path.name)
            )
            files = dict.fromkeys(left) | files
            if isinstance(new, OurEditor):
                stock_folder.save(new.data, out, beside=files)
            else:
                write_files(out, files)

    def _write_stock(self, old: Editor, new: StockEditor, scratch: Path, model: Any) -> None:
        """Write a stock tokenizer, and check that the stock classes load all as it was meant."""
        new.tokenizer.save_pretrained(scratch)
        if not self.has_weights:  # then no weights can disagree with the configs
            _write_renumbered_configs(self.path, scratch, old, new)
        with reading_own_output():
            loaded = stock_tokenizer(scratch)
            new.require_same_setup(loaded, new.tokens)
            if model:
                editor_of(loaded).require_adaptable(reloaded := model_files.load_model(scratch))
                _require_same_rows(model, reloaded)


def _editor_at(path: Path, side: Role | None) -> Editor:
    kind = kind_of(path)
    if kind is PathKind.SENTENCEPIECE:
        return PieceEditor(PieceModel.open(path), side)
    if kind is PathKind.CHECKPOINT:
        protect(*path.iterdir())
        if "auto_map" in read_settings(path / folder.TOKENIZER_CONFIG):
            raise MtvocabError(f"{path}: its tokenizer {REMOTE_CODE}")
        return editor_of(stock_tokenizer(path), side)
    try:
        return OurEditor(load(path), side)
    except ForeignTokenizerError:  # a lone tokenizer.json, with special tokens of its own
        from transformers import PreTrainedTokenizerFast

        return editor_of(PreTrainedTokenizerFast(tokenizer_file=str(main_file(path))), side)


def _write_renumbered_configs(source: Path, scratch: Path, old: Editor, new: Editor) -> None:
    ids = {token: id_ for id_, token in enumerate(new.tokens)}
    new_ids = {id_: ids[token] for id_, token in enumerate(old.tokens) if token in ids}
    for name in (CONFIG, GENERATION_CONFIG):
        if settings := read_settings(source / name):
            sizes = settings.keys() & {"vocab_size", "decoder_vocab_size"}
            settings |= renumbered_settings(settings, new_ids) | dict.fromkeys(sizes, len(ids))
            (scratch / name).write_text(json.dumps(settings, indent=2) + "\n")


def _require_same_rows(meant: Any, loaded: Any) -> None:
    for layer in ("get_input_embeddings", "get_output_embeddings"):
        ours, theirs = (getattr(model, layer)() for model in (meant, loaded))
        if ours is not None and not ours.weight.equal(theirs.weight):
            raise MtvocabError(
                f"A saved {type(meant).__name__} does not load with the rows that it was given, "
                "so nothing was written. Check that the original loads and saves unchanged."
            )


def model_sizes(model: Any) -> Mapping[str, float]:
    """Return the size of a model, by the names of the table's rows. What is tied counts once."""
    weights = list(model.parameters())
    return {
        "Parameters": sum(tensor.numel() for tensor in weights),
        "Megabytes": sum(tensor.nbytes for tensor in weights) / 1e6,
    }
