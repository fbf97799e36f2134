"""The saved folder, as `docs/saved-files.md` describes it."""

import hashlib
import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError
from tokenizers import Tokenizer

from mtvocab.atomic import write_file, write_files
from mtvocab.bundle import Bundle, Counts, Saved
from mtvocab.corpus.lines import read_text
from mtvocab.errors import MtvocabError, warn
from mtvocab.pipeline import Framing, clean_copy, finish, tokens_of
from mtvocab.settings import Settings
from mtvocab.specials import SPECIAL_ROLES

FORMAT_VERSION = 1

TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
TOKEN_COUNTS = "token_counts.parquet"
SUMMARY = "config.json"
TARGET = "target"
FILES = (TOKENIZER, TOKENIZER_CONFIG, TOKEN_COUNTS)

# The keywords of `transformers` that are the user's to set, and that are saved.
HF_OPTIONS = (
    "model_max_length",
    "model_input_names",
    "padding_side",
    "truncation_side",
    "extra_special_tokens",
    "sep_token",
    "cls_token",
    "mask_token",
)


class _Record(BaseModel, defer_build=True):
    """The `mtvocab` key of `tokenizer_config.json`."""

    format_version: int
    vocabulary_digest: str
    target_digest: str | None
    framing: Framing
    settings: Settings | None
    thinned: bool
    note: str | None
    original_ids: list[int] | None


def save(saved: Saved, path: Path, *, summary: bool = True) -> list[Path]:
    """Write a folder, or one file if `path` is a `.json` other than `tokenizer.json`."""
    if path.name == TOKENIZER:
        path = path.parent
    elif path.suffix.lower() == ".json":
        _save_alone(saved, path)
        return [path]

    files: dict[str, bytes | None] = {}
    target_digest = None
    if saved.separate_target:
        target_files, target_digest = _files(saved.separate_target, "eos", saved.options, None)
        files |= {f"{TARGET}/{name}": content for name, content in target_files.items()}
    elif _our_part(path / TOKENIZER_CONFIG).get("target_digest"):
        files |= dict.fromkeys(f"{TARGET}/{name}" for name in FILES)
    files |= _files(saved.source, saved.framing, saved.options, target_digest)[0]
    if _our_part(path / SUMMARY) or (summary and not (path / SUMMARY).exists()):
        files[SUMMARY] = _summary(saved)
    write_files(path, files)
    return [path / name for name, content in files.items() if content]


def _save_alone(saved: Saved, path: Path) -> None:
    if saved.separate_target:
        raise MtvocabError(f"{path}: one file cannot hold two vocabularies. Save to a folder.")
    if saved.source.original_ids:
        warn(f"{path}: a single file does not keep original_ids. Save to a folder to keep them.")
    write_file(path, clean_copy(saved.source.backend, saved.framing).to_str(pretty=True).encode())


def _files(
    bundle: Bundle, framing: Framing, options: Mapping[str, Any], target_digest: str | None
) -> tuple[dict[str, bytes | None], str]:
    backend = clean_copy(bundle.backend, framing)
    text = backend.to_str(pretty=True)
    spec = json.loads(text)
    record = _Record(
        format_version=FORMAT_VERSION,
        vocabulary_digest=_digest(spec),
        target_digest=target_digest,
        framing=framing,
        settings=bundle.settings,
        thinned=bundle.thinned,
        note=bundle.note,
        original_ids=bundle.original_ids,
    )
    config = {
        # Without a class, AutoTokenizer goes by the model that is saved beside us.
        "tokenizer_class": "PreTrainedTokenizerFast",
        **SPECIAL_ROLES,
        "split_special_tokens": True,
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
        **options,
        # With this key, `transformers` ignores a special_tokens_map.json left by others.
        "added_tokens_decoder": {token.pop("id"): token for token in spec["added_tokens"]},
        "mtvocab": record.model_dump(mode="json"),
    }
    files = {
        TOKENIZER: text.encode(),
        TOKENIZER_CONFIG: _json_bytes(config),
        TOKEN_COUNTS: _counts_bytes(backend, bundle.token_counts) if bundle.token_counts else None,
    }
    return files, record.vocabulary_digest


def _digest(spec: Mapping[str, Any]) -> str:
    """Ties the files of one save together. It survives a re-save by stock `transformers`."""
    model = spec["model"]
    return hashlib.sha256(json.dumps([model["vocab"], model.get("merges")]).encode()).hexdigest()


def _counts_bytes(backend: Tokenizer, token_counts: Mapping[str, Counts]) -> bytes:
    tokens = tokens_of(backend)
    columns = {"id": np.arange(len(tokens)), "token": tokens}
    for side, counts in token_counts.items():
        columns[f"{side}_count"] = np.pad(counts, (0, len(tokens) - len(counts)))
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return bytes(sink.getvalue())


def _summary(saved: Saved) -> bytes:
    def about(bundle: Bundle) -> dict[str, Any]:
        return {
            "tokens": bundle.backend.get_vocab_size(),
            "settings": bundle.settings and bundle.settings.model_dump(mode="json"),
            "thinned": bundle.thinned,
            "note": bundle.note,
            "corpus": bundle.corpus,
        }

    libraries = {name: version(name) for name in ("mtvocab", "tokenizers", "pyarrow")}
    ours = {"versions": libraries, **about(saved.source)}
    if saved.separate_target:
        ours[TARGET] = about(saved.separate_target)
    # `transformers` reads any config.json, and without its version suspects a Mistral tokenizer.
    return _json_bytes({"mtvocab": ours, "transformers_version": version("transformers")})


def _json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def _our_part(path: Path) -> dict[str, Any]:
    """The `mtvocab` key of a JSON file; empty if the file is absent or someone else's."""
    try:
        return dict(json.loads(path.read_bytes())["mtvocab"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise MtvocabError(
            f"{path}:{error.lineno}: damaged, or not a JSON file ({error.msg}). "
            "Copy the tokenizer again, or give the path of a tokenizer.json."
        ) from None


def damaged(path: Path, reason: object, remedy: str = "Copy or save it again.") -> MtvocabError:
    return MtvocabError(f"{path}: damaged: {reason}. {remedy}")


def parse_backend(spec: Any, path: Path) -> Tokenizer:
    try:
        backend: Tokenizer = Tokenizer.from_str(json.dumps(spec))
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise damaged(path, error) from None
    return backend


def read_folder(folder: Path, config: Mapping[str, Any]) -> Saved:
    """Open a folder that we wrote, given its `tokenizer_config.json`."""
    corpus = _our_part(folder / SUMMARY)
    source, record = _read_bundle(folder, config, corpus)
    target = None
    if record.target_digest:
        inner = folder / TARGET
        if not (inner / TOKENIZER_CONFIG).is_file():
            raise damaged(folder, f"it has separate vocabularies, but {TARGET}/ is missing")
        inner_config = read_json(inner / TOKENIZER_CONFIG)
        target, inner_record = _read_bundle(inner, inner_config, corpus.get(TARGET, {}))
        if inner_record.vocabulary_digest != record.target_digest:
            raise damaged(folder, f"{TARGET}/ was not saved with this source vocabulary")
    return Saved(source, target, record.framing, hf_options(config))


def hf_options(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: config[key] for key in HF_OPTIONS if config.get(key)}


def _read_bundle(folder: Path, config: Any, summary: Mapping[str, Any]) -> tuple[Bundle, _Record]:
    record = _read_record(folder / TOKENIZER_CONFIG, config)
    spec = read_json(folder / TOKENIZER)
    backend = parse_backend(spec, folder / TOKENIZER)
    if _digest(spec) != record.vocabulary_digest:
        raise damaged(
            folder,
            f"{TOKENIZER} is not the vocabulary that {TOKENIZER_CONFIG} was saved with",
            f"Copy both again, or, if you changed it on purpose, delete {TOKENIZER_CONFIG}.",
        )
    bundle = Bundle(
        finish(backend),
        record.settings,
        record.thinned,
        record.note,
        record.original_ids,
        _read_counts(folder / TOKEN_COUNTS, backend),
        summary.get("corpus", {}),
    )
    return bundle, record


def _read_record(path: Path, config: Any) -> _Record:
    try:
        found = config["mtvocab"]["format_version"]
        if found > FORMAT_VERSION:
            raise MtvocabError(
                f"{path}: written by a newer mtvocab (format {found}; this one reads up to "
                f"{FORMAT_VERSION}). Upgrade mtvocab."
            )
        return _Record.model_validate(config["mtvocab"])
    except (KeyError, TypeError, ValidationError):
        raise damaged(path, "its 'mtvocab' key is incomplete or holds wrong values") from None


def _read_counts(path: Path, backend: Tokenizer) -> dict[str, Counts]:
    if not path.exists():
        return {}
    remedy = "Copy it again, or delete it: it only holds token frequencies."
    try:
        table = pq.ParquetFile(path).read()
        tokens = table["token"].to_pylist()
    except (pa.ArrowException, OSError, KeyError) as error:
        raise damaged(path, str(error).rstrip("."), remedy) from None
    if tokens != tokens_of(backend)[: len(tokens)]:
        raise damaged(path, "it counts another vocabulary", remedy)
    return {
        name.removesuffix("_count"): table[name].to_numpy()
        for name in table.column_names
        if name.endswith("_count")
    }
