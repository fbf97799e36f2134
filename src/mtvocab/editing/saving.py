"""Writes an edit as a checkpoint of the same kind, all at once or not at all.

Each file of the original is written anew, edited along, copied, or named as left out.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mtvocab._support.output import Content, scratch_folder, write_files
from mtvocab._support.protection import reading_own_output, real_path
from mtvocab.core.folder import TARGET, TOKENIZER, TOKENIZER_CONFIG
from mtvocab.editing import pieces
from mtvocab.editing.edits import needs_of
from mtvocab.editing.stock import is_stock, require_same_setup, row_map, write_json
from mtvocab.errors import MtvocabError
from mtvocab.formats import stock_folder
from mtvocab.formats.paths import stock_tokenizer
from mtvocab.models.adapting import changed_settings, require_adaptable
from mtvocab.models.files import CONFIG, load_model, model_type, read_settings, save_model
from mtvocab.models.token_ids import vocab_size_of
from mtvocab.opening import Opened, open_tokenizer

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
# What else can hold rows or IDs: weights in any format, and the state of a training.
_OUTDATED_FILE = re.compile(
    r".*\.(safetensors|bin|pt|pth|ckpt|h5|msgpack|ot|onnx|onnx_data|gguf|tflite|npz|pkl|mlmodel)"
    r"(\.index\.json)?|trainer_state\.json|.*\.(model|spm|tiktoken)|vocab\.txt|tekken\.json"
)
_MODULE_FOLDER = re.compile(r"\d+_(Pooling|Dense|Normalize|LayerNorm)")  # of sentence-transformers
_PIECE_MODELS = ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model")
_MISTRALS = ("mistral", "mistral3", "ministral", "pixtral", "voxtral")
_PIPELINE = ("normalizer", "pre_tokenizer", "decoder")


def save_edit(
    old: Opened, new: Opened, model: Any, source: Path, out: Path, *, alone: bool
) -> list[str]:
    """Write `new` to `out`, with `model` if there is one. Return the names of what is left out.

    `source` is where `old` came from. `alone` says that it has weights which stay behind, so that
    nothing that belongs to them is written.
    """
    stale, left_out = [], []
    with scratch_folder(out) as scratch:
        if model:
            save_model(model, scratch, like=source)
            stale.append(_WEIGHTS_FILE)
        if is_stock(new):
            new.native.save_pretrained(scratch)
            _keep_what_the_files_said(source, scratch, old)
            _write_piece_models(source, scratch, old, new)
            stale.append(_TOKENIZER_FILE)
        elif not new.data:
            (scratch / source.name).write_bytes(new.native.serialized_model_proto())
        if source.is_dir() and not alone and (model or is_stock(new)):
            left_out = list(_copy_the_rest(source, scratch, out, old, new))
        if is_stock(new):
            _require_loads_as_meant(scratch, new, model)
        left = (p.name for p in out.glob("*") for name in stale if name.fullmatch(p.name))
        written = (path for path in scratch.rglob("*") if path.is_file())
        files: dict[str, Content] = dict.fromkeys(left)  # no content, so they are removed
        files |= {path.relative_to(scratch).as_posix(): path for path in written}
        if new.data:
            stock_folder.save(new.data, out, beside=files)
        else:
            write_files(out, files)
    return left_out


def _keep_what_the_files_said(source: Path, scratch: Path, old: Opened) -> None:
    """Undo what saving through the stock classes changes, apart from the vocabulary.

    A class can build a pipeline of its own, and save that. SmolLM2's leaves out the step that cuts
    digits apart, which other readers of `tokenizer.json` follow. And Mistral's `fix_mistral_regex`
    works only beside a config of an older version of `transformers`.
    """
    is_fixed = old.native.init_kwargs.get("fix_mistral_regex")  # then the saved pipeline is right
    kept: dict[str, tuple[str, ...]] = {} if is_fixed else {TOKENIZER: _PIPELINE}
    if model_type(source) in _MISTRALS:
        kept[CONFIG] = ("transformers_version",)
    for name, keys in kept.items():
        if (source / name).is_file() and (scratch / name).is_file():
            said = {
                key: value for key, value in read_settings(source / name).items() if key in keys
            }
            if (saved := read_settings(scratch / name)) != saved | said:
                write_json(scratch / name, saved | said, indent=2)


def _write_piece_models(source: Path, scratch: Path, old: Opened, new: Opened) -> None:
    """Edit a SentencePiece model that lies beside the `tokenizer.json`, which llama.cpp reads."""
    for name in _PIECE_MODELS if old.source.backend else ():
        (scratch / name).unlink(missing_ok=True)
        if (source / name).is_file() and (edited := pieces.edited_along(source / name, old, new)):
            (scratch / name).write_bytes(edited)


def _copy_the_rest(
    source: Path, scratch: Path, out: Path, old: Opened, new: Opened
) -> Iterator[str]:
    """Copy what `scratch` does not have yet, and yield the name of each thing that is left out."""
    for path in sorted(source.iterdir()):
        name = path.name
        is_tokenizer = _TOKENIZER_FILE.fullmatch(name) or name in (TOKENIZER_CONFIG, TARGET)
        is_replaced = (new.data and is_tokenizer) or _WEIGHTS_FILE.fullmatch(name)
        holds_output = real_path(out).is_relative_to(real_path(path))
        if is_replaced or (scratch / name).exists() or name.startswith(".") or holds_output:
            continue
        if _is_outdated(path):
            yield name + "/" * path.is_dir()
        elif path.is_dir():
            shutil.copytree(path, scratch / name, copy_function=shutil.copyfile)
        elif name.endswith(CONFIG) and is_stock(new) and (changed := _with_new_ids(path, old, new)):
            write_json(scratch / name, changed, indent=2)
        else:
            shutil.copyfile(path, scratch / name)


def _is_outdated(path: Path) -> bool:
    """Say whether a file, or one in a folder, may hold the old vocabulary or rows for it."""
    if path.is_dir():
        return not _MODULE_FOLDER.fullmatch(path.name) and any(map(_is_outdated, path.iterdir()))
    return any(each.fullmatch(path.name) for each in (_TOKENIZER_FILE, _OUTDATED_FILE))


def _with_new_ids(path: Path, old: Opened, new: Opened) -> dict[str, Any] | None:
    """Return the settings in a config with the new IDs and sizes, if they have any of those."""
    rows = vocab_size_of(read_settings(path.with_name(CONFIG))) or len(old.source.tokens)
    ids, settings = row_map(old, new, lambda _: [], {}), read_settings(path)
    changed = changed_settings(settings, (rows, rows), (len(ids), len(ids)), ids, ids)
    return None if changed == settings else changed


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
