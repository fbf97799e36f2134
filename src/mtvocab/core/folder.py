"""Writes and reads the saved folder, which `docs/saved-files.md` describes."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from tokenizers import Tokenizer

from mtvocab._support.atomic import Content, backup_advice, write_file, write_files
from mtvocab._support.files import parse_json, read_json, read_text
from mtvocab._support.protection import allow_replacing, protect
from mtvocab._support.weights import json_object_in
from mtvocab.core.backend import describe, parse
from mtvocab.core.record import Record, oldest_version, read_record, settings_values
from mtvocab.core.renumbering import padded_to_size
from mtvocab.core.standard import Template, post_processor, standard_copy
from mtvocab.core.token_counts import read_token_counts, token_counts_bytes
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


def is_single_file(path: Path) -> bool:
    """Say whether saving to `path` writes one file, and not a folder.

    >>> [is_single_file(Path(name)) for name in ("tok", "tok/tokenizer.json", "tok.json")]
    [False, False, True]
    """
    return path.suffix.lower() == ".json" and path.name != TOKENIZER


def is_own(path: Path) -> bool:
    """Say whether we saved this folder or file, so that an edit may replace it.

    A lone file has no record of ours, but it frames its texts as only ours do.
    """
    if _our_part(path / TOKENIZER_CONFIG):
        return True
    file = path if path.suffix.lower() == ".json" else path / TOKENIZER
    framing = json_object_in(file).get("post_processor")
    return any(framing == describe(post_processor(each)) for each in get_args(Template))


def save(
    data: TokenizerData,
    path: Path,
    *,
    summary: bool = True,
    beside: Mapping[str, Content] | None = None,
) -> list[Path]:
    """Write a folder or a single file, as `is_single_file` decides, and return what was written.

    Without `summary`, the name `config.json` is left to a model. The files `beside` ours, such as
    a model's, are written in the same step.
    """
    if is_single_file(path):
        _save_single_file(data, path)
        return [path]
    if path.name == TOKENIZER:
        path = path.parent

    files: dict[str, Content] = {}
    target_digest, format_version = None, oldest_version(data)
    if data.separate_target:
        target_files, target_digest = _source_files(_target_alone(data), format_version, None)
        files |= {f"{TARGET}/{name}": content for name, content in target_files.items()}
    elif _our_part(path / TOKENIZER_CONFIG).get("target_digest"):
        files |= dict.fromkeys(f"{TARGET}/{name}" for name in FILES)
    files |= _source_files(data, format_version, target_digest)[0]
    if isinstance(chat := data.options.get("chat_template"), str):
        files[CHAT_TEMPLATE] = chat.encode()
    if _our_part(path / SUMMARY) or (summary and not (path / SUMMARY).exists()):
        files[SUMMARY] = _summary(data)
    all_files = {**files, **(beside or {})}
    if is_own(path):
        allow_replacing(*(path / name for name in all_files))
    write_files(path, all_files)
    return [path / name for name, content in files.items() if content]


def _target_alone(data: TokenizerData) -> TokenizerData:
    """Return the target as a tokenizer of its own.

    It does not get the source's special tokens, which loading would add to its vocabulary.
    """
    options = {key: value for key, value in data.options.items() if "token" not in key}
    return TokenizerData(data.target, template="eos", options=options)


def _save_single_file(data: TokenizerData, path: Path) -> None:
    if data.separate_target:
        raise MtvocabError(f"{path}: one file cannot hold two vocabularies. Save to a folder.")
    extras = {"original_ids": data.source.original_ids, "tgt_lang": data.tgt_lang, **data.options}
    if lost := ", ".join(key for key, value in extras.items() if value):
        warn(f"{path}: a single file does not keep {lost}. Save to a folder to keep everything.")
    if is_own(path):
        allow_replacing(path)
    write_file(path, standard_copy(data.source.backend, data.template).to_str(pretty=True).encode())


def _source_files(
    data: TokenizerData, format_version: int, target_digest: str | None
) -> tuple[dict[str, bytes | None], str]:
    """Return the files of the source vocabulary by name, and its digest."""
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
        made_from=dict(vocabulary.made_from) if vocabulary.made_from else None,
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
    counts = vocabulary.token_counts
    files = {
        TOKENIZER: text.encode(),
        TOKENIZER_CONFIG: _json_bytes(config),
        TOKEN_COUNTS: token_counts_bytes(backend, counts) if counts else None,
    }
    return files, record.vocabulary_digest


def vocabulary_digest(backend: Tokenizer) -> str:
    """Return the digest of a backend's tokens and merges, as a saved folder records it."""
    return _digest(json.loads(backend.to_str()))


def _digest(spec: Mapping[str, Any]) -> str:
    """Hash the tokens and merges of a parsed `tokenizer.json`.

    The digest ties the files of one save together, and survives a re-save by stock `transformers`.
    """
    model = spec["model"]
    text = json.dumps([model["vocab"], model.get("merges")], check_circular=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _summary(data: TokenizerData) -> bytes:
    """Return the `config.json` that tells people how the tokenizer was made."""

    def about(vocabulary: Vocabulary) -> dict[str, Any]:
        facts = {
            "tokens": vocabulary.backend.get_vocab_size(),
            "settings": vocabulary.settings and settings_values(vocabulary.settings),
            "thinned": vocabulary.thinned,
            "note": vocabulary.note,
            "corpus": vocabulary.corpus,
        }
        return facts | ({"made_from": vocabulary.made_from} if vocabulary.made_from else {})

    libraries = {name: version(name) for name in ("mtvocab", "tokenizers", "pyarrow")}
    ours = {"versions": libraries, **about(data.source)}
    if data.separate_target:
        ours[TARGET] = about(data.separate_target)
    # `transformers` reads any config.json, and without its version suspects a Mistral tokenizer.
    return _json_bytes({"mtvocab": ours, "transformers_version": version("transformers")})


def _json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def _our_part(path: Path) -> dict[str, Any]:
    """Return the `mtvocab` key of a JSON file; empty if the file is absent or someone else's."""
    ours = json_object_in(path).get("mtvocab")
    return ours if isinstance(ours, dict) else {}


def parse_backend(spec: Any, path: Path) -> Tokenizer:
    """Build the backend of a parsed `tokenizer.json`. An error names `path`."""
    return _parse_text(json.dumps(spec), path)


def _parse_text(text: str, path: Path) -> Tokenizer:
    try:
        return parse(text)
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise damaged(path, error) from None


def read_folder(folder: Path, config: Mapping[str, Any]) -> TokenizerData:
    """Open a folder that we wrote, given its `tokenizer_config.json`."""
    advice = backup_advice(folder)
    try:
        source, target, record = _read_vocabularies(folder, config)
    except MtvocabError as error:
        raise MtvocabError(f"{error} {advice}".rstrip()) from None
    if advice:  # our files agree with each other, but a model's beside them may not
        warn(f"{folder}: {advice}")
    options = hf_options(config)
    if (folder / CHAT_TEMPLATE).is_file():
        options["chat_template"] = read_text(folder / CHAT_TEMPLATE)
    # What a stock tokenizer changed before it saved comes along, to be honoured or refused.
    fixed = {**SPECIAL_ROLES, "split_special_tokens": True}
    options |= {key: config[key] for key in fixed if config.get(key, fixed[key]) != fixed[key]}
    template = record.framing
    found = source.backend.encode("").ids
    if found != standard_copy(source.backend, template).encode("").ids:
        options |= {"add_bos_token": BOS_ID in found, "add_eos_token": EOS_ID in found}
        template = "eos" if EOS_ID in found else "bare"
    source = replace(source, backend=standard_copy(source.backend))
    target = target and replace(target, backend=standard_copy(target.backend))
    return TokenizerData(source, target, template, options, record.tgt_lang)


def hf_options(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of `HF_OPTIONS` that a `tokenizer_config.json` sets."""
    return {key: config[key] for key in HF_OPTIONS if config.get(key)}


def _read_vocabularies(
    folder: Path, config: Mapping[str, Any]
) -> tuple[Vocabulary, Vocabulary | None, Record]:
    """Return the source, the separate target if there is one, and the source's record."""
    protect(folder / SUMMARY)
    summary = _our_part(folder / SUMMARY)
    source, record = _read_vocabulary(folder, config, summary)
    if not record.target_digest:
        return source, None, record
    inner = folder / TARGET
    if not (inner / TOKENIZER_CONFIG).is_file():
        raise damaged(folder, f"it has separate vocabularies, but {TARGET}/ is missing")
    inner_config = read_json(inner / TOKENIZER_CONFIG)
    target, inner_record = _read_vocabulary(inner, inner_config, summary.get(TARGET, {}))
    if inner_record.vocabulary_digest != record.target_digest:
        raise damaged(folder, f"{TARGET}/ was not saved with this source vocabulary")
    return source, target, record


def _read_vocabulary(
    folder: Path, config: Any, summary: Mapping[str, Any]
) -> tuple[Vocabulary, Record]:
    """Read the files of one vocabulary, and refuse them unless they are from one save."""
    record, settings = read_record(config, folder / TOKENIZER_CONFIG)
    text = read_text(file := folder / TOKENIZER)
    backend = _parse_text(text, file)
    if _digest(parse_json(text, file)) != record.vocabulary_digest:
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
        read_token_counts(folder / TOKEN_COUNTS, backend),
        summary.get("corpus", {}),
        record.made_from or {},
    )
    return padded_to_size(vocabulary), record
