"""The saved folder, as `docs/saved-files.md` describes it."""

import gc
import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab._support.atomic import write_file, write_files
from mtvocab._support.files import parse_json, read_json, read_text
from mtvocab.core.backend import parse, tokens_of
from mtvocab.core.record import Record, oldest_version, read_record, settings_values
from mtvocab.core.renumbering import padded_to_size
from mtvocab.core.standard import standard_copy
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, damaged, warn
from mtvocab.specials import BOS_ID, EOS_ID, SPECIAL_ROLES

TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
TOKEN_COUNTS = "token_counts.parquet"
SUMMARY = "config.json"
TARGET = "target"
CHAT_TEMPLATE = "chat_template.jinja"  # where a stock tokenizer saves it
FILES = (TOKENIZER, TOKENIZER_CONFIG, TOKEN_COUNTS)

NAMED_TOKENS = "model_specific_special_tokens"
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
    "chat_template",
    NAMED_TOKENS,
)


def save(
    data: TokenizerData,
    path: Path,
    *,
    summary: bool = True,
    beside: Mapping[str, bytes] | None = None,
) -> list[Path]:
    """Write a folder, or one file if `path` is a `.json` other than `tokenizer.json`.

    The files `beside` ours, such as a model's, are written in the same step.
    """
    if path.name == TOKENIZER:
        path = path.parent
    elif path.suffix.lower() == ".json":
        _save_alone(data, path)
        return [path]

    files: dict[str, bytes | None] = {}
    target_digest, format_version = None, oldest_version(data)
    if data.separate_target:
        target_files, target_digest = _files(_target_alone(data), format_version, None)
        files |= {f"{TARGET}/{name}": content for name, content in target_files.items()}
    elif _our_part(path / TOKENIZER_CONFIG).get("target_digest"):
        files |= dict.fromkeys(f"{TARGET}/{name}" for name in FILES)
    files |= _files(data, format_version, target_digest)[0]
    if isinstance(chat := data.options.get("chat_template"), str):
        files[CHAT_TEMPLATE] = chat.encode()
    if _our_part(path / SUMMARY) or (summary and not (path / SUMMARY).exists()):
        files[SUMMARY] = _summary(data)
    write_files(path, {**files, **(beside or {})})
    return [path / name for name, content in files.items() if content]


def _target_alone(data: TokenizerData) -> TokenizerData:
    """Without the source's special tokens, which loading would add to the target."""
    options = {key: value for key, value in data.options.items() if "token" not in key}
    return TokenizerData(data.target, template="eos", options=options)


def _save_alone(data: TokenizerData, path: Path) -> None:
    if data.separate_target:
        raise MtvocabError(f"{path}: one file cannot hold two vocabularies. Save to a folder.")
    extras = {"original_ids": data.source.original_ids, "tgt_lang": data.tgt_lang, **data.options}
    if lost := ", ".join(key for key, value in extras.items() if value):
        warn(f"{path}: a single file does not keep {lost}. Save to a folder to keep everything.")
    write_file(path, standard_copy(data.source.backend, data.template).to_str(pretty=True).encode())


def _files(
    data: TokenizerData, format_version: int, target_digest: str | None
) -> tuple[dict[str, bytes | None], str]:
    vocabulary, backend = data.source, standard_copy(data.source.backend, data.template)
    text = backend.to_str(pretty=True)
    spec = json.loads(text)
    record = Record(
        format_version=format_version,
        vocabulary_digest=_digest(spec),
        target_digest=target_digest,
        framing=data.template,
        settings=vocabulary.settings and settings_values(vocabulary.settings),
        thinned=vocabulary.thinned,
        note=vocabulary.note,
        original_ids=vocabulary.original_ids,
        tgt_lang=data.tgt_lang,
    )
    config = {
        # Without a class, AutoTokenizer goes by the model that is saved beside us.
        "tokenizer_class": "PreTrainedTokenizerFast",
        **SPECIAL_ROLES,
        "split_special_tokens": True,
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
        **data.options,
        # With this key, `transformers` ignores a special_tokens_map.json left by others.
        "added_tokens_decoder": {token.pop("id"): token for token in spec["added_tokens"]},
        "mtvocab": record.model_dump(mode="json", exclude_defaults=True),
    }
    files = {
        TOKENIZER: text.encode(),
        TOKENIZER_CONFIG: _json_bytes(config),
        TOKEN_COUNTS: _counts_bytes(backend, vocabulary.token_counts)
        if vocabulary.token_counts
        else None,
    }
    return files, record.vocabulary_digest


def _digest(spec: Mapping[str, Any]) -> str:
    """Ties the files of one save together. It survives a re-save by stock `transformers`."""
    model = spec["model"]
    text = json.dumps([model["vocab"], model.get("merges")], check_circular=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _counts_bytes(backend: Tokenizer, token_counts: Mapping[str, Counts]) -> bytes:
    tokens = tokens_of(backend)
    columns = {"id": np.arange(len(tokens)), "token": tokens}
    columns |= {f"{language}_count": counts for language, counts in token_counts.items()}
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return bytes(sink.getvalue())


def _summary(data: TokenizerData) -> bytes:
    def about(vocabulary: Vocabulary) -> dict[str, Any]:
        return {
            "tokens": vocabulary.backend.get_vocab_size(),
            "settings": vocabulary.settings and settings_values(vocabulary.settings),
            "thinned": vocabulary.thinned,
            "note": vocabulary.note,
            "corpus": vocabulary.corpus,
        }

    libraries = {name: version(name) for name in ("mtvocab", "tokenizers", "pyarrow")}
    ours = {"versions": libraries, **about(data.source)}
    if data.separate_target:
        ours[TARGET] = about(data.separate_target)
    # `transformers` reads any config.json, and without its version suspects a Mistral tokenizer.
    return _json_bytes({"mtvocab": ours, "transformers_version": version("transformers")})


def _json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def _our_part(path: Path) -> dict[str, Any]:
    """The `mtvocab` key of a JSON file; empty if the file is absent or someone else's."""
    try:
        return dict(json.loads(path.read_bytes())["mtvocab"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return {}


def parse_backend(spec: Any, path: Path) -> Tokenizer:
    return _parse_text(json.dumps(spec), path)


def _parse_text(text: str, path: Path) -> Tokenizer:
    try:
        return parse(text)
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise damaged(path, error) from None


def read_folder(folder: Path, config: Mapping[str, Any]) -> TokenizerData:
    """Open a folder that we wrote, given its `tokenizer_config.json`."""
    corpus = _our_part(folder / SUMMARY)
    source, record = _read_vocabulary(folder, config, corpus)
    target = None
    if record.target_digest:
        inner = folder / TARGET
        if not (inner / TOKENIZER_CONFIG).is_file():
            raise damaged(folder, f"it has separate vocabularies, but {TARGET}/ is missing")
        inner_config = read_json(inner / TOKENIZER_CONFIG)
        target, inner_record = _read_vocabulary(inner, inner_config, corpus.get(TARGET, {}))
        if inner_record.vocabulary_digest != record.target_digest:
            raise damaged(folder, f"{TARGET}/ was not saved with this source vocabulary")
    options = hf_options(config)
    if (folder / CHAT_TEMPLATE).is_file():
        options["chat_template"] = read_text(folder / CHAT_TEMPLATE)
    # What a stock tokenizer changed before it saved comes along, to be honoured or refused.
    fixed = {**SPECIAL_ROLES, "split_special_tokens": True}
    options |= {key: config[key] for key in fixed if config.get(key, fixed[key]) != fixed[key]}
    template = record.framing
    if (found := source.backend.encode("").ids) != standard_copy(source.backend, template).encode(
        ""
    ).ids:
        options |= {"add_bos_token": BOS_ID in found, "add_eos_token": EOS_ID in found}
        template = "eos" if EOS_ID in found else "bare"
    source = replace(source, backend=standard_copy(source.backend))
    target = target and replace(target, backend=standard_copy(target.backend))
    return TokenizerData(source, target, template, options, record.tgt_lang)


def hf_options(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: config[key] for key in HF_OPTIONS if config.get(key)}


def _read_vocabulary(
    folder: Path, config: Any, summary: Mapping[str, Any]
) -> tuple[Vocabulary, Record]:
    record, settings = read_record(config, folder / TOKENIZER_CONFIG)
    text = read_text(file := folder / TOKENIZER)
    backend = _parse_text(text, file)
    if _digest_of_file(text, file) != record.vocabulary_digest:
        raise damaged(
            folder,
            f"{TOKENIZER} is not the vocabulary that {TOKENIZER_CONFIG} was saved with",
            f"Copy both again, or, if you changed it on purpose, delete {TOKENIZER_CONFIG}.",
        )
    vocabulary = Vocabulary(
        backend,
        settings,
        record.thinned,
        record.note,
        record.original_ids,
        _read_counts(folder / TOKEN_COUNTS, backend),
        summary.get("corpus", {}),
    )
    return padded_to_size(vocabulary), record


def _digest_of_file(text: str, path: Path) -> str:
    """A list for each merge sets off a full garbage collection, which doubles a load's time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _digest(parse_json(text, path))
    finally:
        if collecting:
            gc.enable()


def _read_counts(path: Path, backend: Tokenizer) -> dict[str, Counts]:
    if not path.exists():
        return {}
    remedy = "Copy it again, or delete it: it only holds token frequencies."
    try:
        table = pq.ParquetFile(path).read()
        tokens = table["token"].to_pylist()
    except (pa.ArrowException, OSError, KeyError) as error:
        raise damaged(path, str(error).rstrip("."), remedy) from None
    # Tokens may have been added since, but a table that stops short of the model's is stale.
    if tokens != tokens_of(backend)[: max(len(tokens), backend.get_vocab_size(False))]:
        raise damaged(path, "it counts another vocabulary", remedy)
    return {
        name.removesuffix("_count"): table[name].to_numpy()
        for name in table.column_names
        if name.endswith("_count")
    }
