"""Writes and reads the saved folder, which `docs/saved-files.md` describes.

Beside the standard files it has a `Record` of what those cannot say, and the tokens' frequencies.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab._support.files import parse_json, read_json, read_text
from mtvocab._support.output import (
    Content,
    backup_advice,
    holds_a_model,
    json_object_in,
    taking_turns,
    write_file,
    write_files,
)
from mtvocab._support.protection import allow_replacing, protect, refuse_input
from mtvocab.core.backend import describe, parse, tokens_of
from mtvocab.core.standard import Framing, Template, post_processor, standard_copy, template_of
from mtvocab.core.vocabulary import Role, TokenizerData, Vocabulary, padded_to_size
from mtvocab.errors import MtvocabError, UsageError, damaged, quote, warn
from mtvocab.settings import SWITCHED_OFF, Settings
from mtvocab.specials import BOS_ID, EOS_ID, EOS_TOKEN, SPECIAL_ROLES, SPECIAL_TOKENS, UNK_ID

FORMAT_VERSION = 4


class Record(BaseModel, defer_build=True, extra="allow"):
    """Holds what is saved under the key `mtvocab`. `docs/saved-files.md` explains each field."""

    format_version: int
    vocabulary_digest: str
    target_digest: str | None
    framing: Template
    settings: dict[str, Any] | None  # plain values, so that the format outlives `Settings`
    thinned: bool
    note: str | None
    original_ids: list[int] | None
    tgt_lang: str | None = None
    made_from: dict[str, Any] | None = None
    pair_framing: tuple[Template, Template] | None = None  # None in formats 1 to 3
    target: "Record | None" = None  # a copy, since a stock class does not save `target/` again
    truncation_side: str | None = None  # only if the config's own key holds a refusal

    def parsed_settings(self, path: Path) -> Settings | None:
        """Return the settings. Those of a later release are left to `unknown_parts`."""
        if self.settings is None:
            return None
        known = {key: value for key, value in self.settings.items() if key in Settings.model_fields}
        try:
            return Settings.parse(SWITCHED_OFF | known)
        except UsageError:
            raise _damaged(path) from None

    def unknown_parts(self) -> dict[str, Any]:
        """Return the keys that a later release has added, with its settings under "settings"."""
        settings = (self.settings or {}).items()
        later = {key: value for key, value in settings if key not in Settings.model_fields}
        return (self.model_extra or {}) | ({"settings": later} if later else {})


def read_record(config: Any, path: Path) -> Record:
    """Return the record in `config`, which was read from `path`."""
    try:
        if (found := config["mtvocab"]["format_version"]) > FORMAT_VERSION:
            raise MtvocabError(
                f"{path}: written by a newer mtvocab (format {found}; this one reads up to "
                f"{FORMAT_VERSION}). Upgrade mtvocab."
            )
        return Record.model_validate(config["mtvocab"])
    except (KeyError, TypeError, ValidationError):
        raise _damaged(path) from None


def _damaged(path: Path) -> MtvocabError:
    return damaged(path, "its 'mtvocab' key is incomplete or holds wrong values")


def token_counts_bytes(backend: Tokenizer, token_counts: Mapping[str, Counts]) -> bytes:
    """Return a Parquet table of the tokens, with their frequencies in each language."""
    tokens = tokens_of(backend)
    columns = {"id": np.arange(len(tokens)), "token": tokens}
    columns |= {f"{language}_count": counts for language, counts in token_counts.items()}
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return bytes(sink.getvalue())


def read_token_counts(path: Path, backend: Tokenizer) -> dict[str, Counts]:
    """Return the saved token frequencies by language; empty if there are none."""
    if not path.exists():
        return {}
    protect(path)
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


TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
TOKEN_COUNTS = "token_counts.parquet"
SUMMARY = "config.json"
TARGET = "target"
CHAT_TEMPLATE = "chat_template.jinja"  # where a stock tokenizer saves it
FILES = (TOKENIZER, TOKENIZER_CONFIG, TOKEN_COUNTS)

# The stock class for separate vocabularies, with its subword model and its IDs for each side.
MARIAN_CLASS = "MarianTokenizer"
MARIAN_FILES: dict[Role, tuple[str, str]] = {
    "src": ("source.spm", "vocab.json"),
    "tgt": ("target.spm", "target_vocab.json"),
}
# Where that class would give other IDs, stock code must fail. Every stock class raises an error for
# an unknown value of this option, and prints the value, so it can hold the reason.
REFUSAL_KEY = "truncation_side"

# A lone file has no record. An unused token in its template says that a pair ends sources in <eos>.
_SOURCE_EOS_MARK = {"source_eos": {"id": "source_eos", "ids": [EOS_ID], "tokens": [EOS_TOKEN]}}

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
_HF_DEFAULTS = {
    "model_max_length": int(1e30),
    "model_input_names": ["input_ids", "attention_mask"],
    "padding_side": "right",
    "truncation_side": "right",
}


class StockFiles(NamedTuple):
    """Holds what a folder gets for a stock class alone: keys of the config, and files by name."""

    config: Mapping[str, Any]
    files: Mapping[str, bytes]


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
    return _framing_in_file(json_object_in(file)) is not None


def _framing_in_file(spec: Mapping[str, Any]) -> Framing | None:
    """Return how a pair frames with a lone file that we wrote, or `None` for any other file."""
    found = spec.get("post_processor")
    for template in get_args(Template):
        ours = describe(post_processor(template))
        if found == ours:
            return _framing_of_old_files(template)
        if found == ours | {"special_tokens": ours["special_tokens"] | _SOURCE_EOS_MARK}:
            return Framing()
    return None


def _framing_of_old_files(template: Template) -> Framing:
    """Return the framing of files that do not record it: a source has <eos> only if they ask."""
    return Framing.of(source_eos=template == "eos")


def save(
    data: TokenizerData,
    path: Path,
    *,
    with_a_model: bool = False,
    beside: Mapping[str, Content] | None = None,
    stock: StockFiles | None = None,
) -> list[Path]:
    """Write a folder or a single file, as `is_single_file` decides, and return what was written.

    `with_a_model` says that the caller saves the model there too. The name `config.json` is then
    left to it, and weights that are there already do not stop the save. The files `beside` ours
    are written in the same step.
    """
    if is_single_file(path):
        _save_single_file(data, path)
        return [path]
    if path.name == TOKENIZER:
        path = path.parent

    files: dict[str, Content] = {}
    target = None
    if data.separate_target:
        target_files, target = _source_files(_target_alone(data))
        files |= {f"{TARGET}/{name}": content for name, content in target_files.items()}
    files |= _source_files(data, target, stock)[0]
    if isinstance(chat := data.options.get("chat_template"), str):
        files[CHAT_TEMPLATE] = chat.encode()
    with taking_turns(path):
        if _our_part(path / SUMMARY) or not (with_a_model or (path / SUMMARY).exists()):
            files[SUMMARY] = _summary(data)
        outdated = [*_files_of_a_separate_target(path), *_chat_templates(path)]
        all_files = {**dict.fromkeys(outdated), **files, **(beside or {})}
        if is_own(path):
            allow_replacing(*(path / name for name in all_files))
        write_files(path, all_files, spare_model=not with_a_model)
    return [path / name for name, content in files.items() if content]


def _chat_templates(path: Path) -> list[str]:
    """Return the templates in `path`, which `transformers` would give to any tokenizer there."""
    found = (*path.glob(CHAT_TEMPLATE), *path.glob("additional_chat_templates/*.jinja"))
    return [file.relative_to(path).as_posix() for file in found]


def _files_of_a_separate_target(path: Path) -> list[str]:
    """Return the files that an earlier save of ours has put into `path` for a second vocabulary."""
    if not _our_part(path / TOKENIZER_CONFIG).get("target_digest"):
        return []
    is_marians = json_object_in(path / TOKENIZER_CONFIG).get("tokenizer_class") == MARIAN_CLASS
    marians = [name for names in MARIAN_FILES.values() for name in names] if is_marians else []
    return [*(f"{TARGET}/{name}" for name in FILES), *marians]


def _target_alone(data: TokenizerData) -> TokenizerData:
    """Return the target as a tokenizer of its own.

    It does not get the source's special tokens, which loading would add to its vocabulary.
    """
    options = {key: value for key, value in data.options.items() if "token" not in key}
    return TokenizerData(data.target, options=options)


def _save_single_file(data: TokenizerData, path: Path) -> None:
    if data.separate_target:
        raise MtvocabError(f"{path}: one file cannot hold two vocabularies. Save to a folder.")
    if is_own(path):
        allow_replacing(path)
    refuse_input(path)
    old_ids = data.source.original_ids or []
    extras = {
        "original_ids": any(old not in (id_, UNK_ID) for id_, old in enumerate(old_ids)),
        "tgt_lang": data.tgt_lang,
        "the <bos> that a pair adds": data.framing.source == "bos_eos",
        **data.options,
    }
    if lost := ", ".join(key for key, value in extras.items() if value):
        raise MtvocabError(f"{path}: a single file would lose {lost}. Save to a folder.")
    spec = json.loads(standard_copy(data.source.backend, data.template).to_str())
    if data.template == "bos_eos" and data.framing.source == "eos":
        spec["post_processor"]["special_tokens"] |= _SOURCE_EOS_MARK
    write_file(path, _json_bytes(spec))


def _source_files(
    data: TokenizerData, target: Record | None = None, stock: StockFiles | None = None
) -> tuple[dict[str, bytes | None], Record]:
    """Return the files of the source vocabulary by name, and its record."""
    vocabulary, backend = data.source, standard_copy(data.source.backend, data.template)
    text, stock = backend.to_str(pretty=True), stock or StockFiles({}, {})
    spec = json.loads(text)
    later = vocabulary.from_later_release
    record = Record(
        format_version=FORMAT_VERSION,
        vocabulary_digest=_digest(spec),
        target_digest=target and target.vocabulary_digest,
        framing=data.template,
        pair_framing=data.framing,
        target=target,
        truncation_side=data.options.get(REFUSAL_KEY) if REFUSAL_KEY in stock.config else None,
        settings=vocabulary.settings
        and vocabulary.settings.model_dump(mode="json") | later.get("settings", {}),
        thinned=vocabulary.thinned,
        note=vocabulary.note,
        original_ids=vocabulary.original_ids,
        tgt_lang=data.tgt_lang,
        made_from=dict(vocabulary.made_from) if vocabulary.made_from else None,
        **{key: value for key, value in later.items() if key != "settings"},
    )
    added = {token.pop("id"): token for token in spec["added_tokens"]}
    if stock.files:  # that class would take the ID of a source's tag for the same tag in a target
        added = {id_: added[id_] for id_ in range(len(SPECIAL_TOKENS))}
    config = {
        # Without a class, AutoTokenizer goes by the model that is saved beside us.
        "tokenizer_class": "PreTrainedTokenizerFast",
        **SPECIAL_ROLES,
        "split_special_tokens": True,
        "clean_up_tokenization_spaces": False,
        "model_input_names": _HF_DEFAULTS["model_input_names"],
        **data.options,
        **stock.config,
        # With this key, `transformers` ignores a special_tokens_map.json left by others.
        "added_tokens_decoder": added,
        "mtvocab": record.model_dump(mode="json", exclude_defaults=True),
    }
    counts = vocabulary.token_counts
    files = {
        TOKENIZER: text.encode(),
        TOKENIZER_CONFIG: _json_bytes(config),
        TOKEN_COUNTS: token_counts_bytes(backend, counts) if counts else None,
    }
    return files | dict(stock.files), record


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
            "settings": vocabulary.settings and vocabulary.settings.model_dump(mode="json"),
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


def read_folder(
    folder: Path, config: Mapping[str, Any], rebuilt: Mapping[Role, Tokenizer] | None = None
) -> TokenizerData:
    """Open a folder that we wrote, given its `tokenizer_config.json`.

    `rebuilt` are the backends of a folder that a stock class has saved without `tokenizer.json`.
    """
    advice = backup_advice(folder)
    try:
        record = read_record(config, folder / TOKENIZER_CONFIG)
        source, target = _read_vocabularies(folder, record, rebuilt or {})
    except MtvocabError as error:
        raise MtvocabError(f"{error} {advice}".rstrip()) from None
    if advice and holds_a_model(folder):  # our files agree, but the model may be the other one
        raise MtvocabError(f"{folder}: its model may not belong to its tokenizer. {advice}")
    if advice:
        warn(f"{folder}: {advice}")
    _refuse_tokens_added_to_marian(folder, config)
    options = hf_options(
        {**config, REFUSAL_KEY: record.truncation_side} if refuses_stock(config) else config
    )
    if (folder / CHAT_TEMPLATE).is_file():
        options["chat_template"] = read_text(folder / CHAT_TEMPLATE)
    # What a stock tokenizer changed before it saved comes along, to be honoured or refused.
    fixed = {**SPECIAL_ROLES, "split_special_tokens": True}
    options |= {key: config[key] for key in fixed if config.get(key, fixed[key]) != fixed[key]}
    template = record.framing
    framing = Framing(*record.pair_framing or _framing_of_old_files(template))
    if not rebuilt and template_of(found := source.backend.encode("").ids) != template:
        options |= {"add_bos_token": BOS_ID in found, "add_eos_token": EOS_ID in found}
        framing = Framing(template := template_of(found) or "bare")
    source = replace(source, backend=standard_copy(source.backend))
    target = target and replace(target, backend=standard_copy(target.backend))
    data = TokenizerData(source, target, framing, options, record.tgt_lang)
    return _as_the_files_say(data, template, folder)


def with_framing_of_file(data: TokenizerData, spec: Mapping[str, Any], file: Path) -> TokenizerData:
    """Return `data`, from a `tokenizer.json` without our record, with that file's framing."""
    template = template_of(parse_backend(spec, file).encode("").ids) or "bos_eos"
    data = replace(data, framing=_framing_in_file(spec) or _framing_of_old_files(template))
    return _as_the_files_say(data, template, file.parent if file.name == TOKENIZER else None)


def _as_the_files_say(
    data: TokenizerData, template: Template, folder: Path | None
) -> TokenizerData:
    """Settle the framing of files that put `template` around a text, and that lie in `folder`.

    Files with <bos> and <eos> leave a pair its own framing. But a model that lies beside them has
    learned those two around sources and labels alike, so there the pair does the same.
    """
    has_model = folder is not None and holds_a_model(folder)
    framing = data.framing
    if has_model and framing.source != template:
        framing = Framing(template, template)
    return replace(data, framing=framing, is_pair=framing.source == template, has_model=has_model)


def refuses_stock(config: Mapping[str, Any]) -> bool:
    """Say whether a `tokenizer_config.json` of ours was written so that stock code fails."""
    return "mtvocab" in config and config.get(REFUSAL_KEY, "right") not in ("left", "right")


def _refuse_tokens_added_to_marian(folder: Path, config: Mapping[str, Any]) -> None:
    """Refuse tokens that the stock class has added: it numbers them alike on both sides."""
    rows = config.get("added_tokens_decoder", {}).values()
    added = [row["content"] for row in rows if row["content"] not in SPECIAL_TOKENS]
    if added and config.get("tokenizer_class") == MARIAN_CLASS:
        raise MtvocabError(
            f"{folder}: {MARIAN_CLASS} has added {quote(added)}, under IDs that fit only the "
            "source's vocabulary. Keep using AutoTokenizer for this checkpoint, or add such "
            "tokens to the original folder with `mtvocab extend --symbols`."
        )


def hf_options(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of `HF_OPTIONS` that a `tokenizer_config.json` sets to other than a default."""
    options = {key: config[key] for key in HF_OPTIONS if config.get(key)}
    return {key: value for key, value in options.items() if value != _HF_DEFAULTS.get(key)}


def _read_vocabularies(
    folder: Path, record: Record, rebuilt: Mapping[Role, Tokenizer]
) -> tuple[Vocabulary, Vocabulary | None]:
    """Return the source, and the separate target if there is one."""
    protect(folder / SUMMARY)
    summary = _our_part(folder / SUMMARY)
    source = _read_vocabulary(folder, record, summary, rebuilt.get("src"))
    if not record.target_digest:
        return source, None
    if rebuilt and record.target:
        return source, _read_vocabulary(folder / TARGET, record.target, {}, rebuilt["tgt"])
    config_file = folder / TARGET / TOKENIZER_CONFIG
    if not config_file.is_file():
        raise damaged(folder, f"it has separate vocabularies, but {TARGET}/ is missing")
    inner = read_record(read_json(config_file), config_file)
    if inner.vocabulary_digest != record.target_digest:
        raise damaged(folder, f"{TARGET}/ was not saved with this source vocabulary")
    return source, _read_vocabulary(folder / TARGET, inner, summary.get(TARGET, {}))


def _read_vocabulary(
    folder: Path, record: Record, summary: Mapping[str, Any], rebuilt: Tokenizer | None = None
) -> Vocabulary:
    """Read the files of one vocabulary, and refuse them unless they are from one save."""
    file = folder / TOKENIZER
    text = read_text(file) if rebuilt is None else rebuilt.to_str()
    backend = _parse_text(text, file)
    if _digest(parse_json(text, file)) != record.vocabulary_digest:
        if rebuilt is not None:
            raise damaged(folder, f"the files of {MARIAN_CLASS} are not from one save")
        raise damaged(
            folder,
            f"{TOKENIZER} is not the vocabulary that {TOKENIZER_CONFIG} was saved with",
            f"Copy both again, or, if you changed it on purpose, delete {TOKENIZER_CONFIG}.",
        )
    vocabulary = Vocabulary(
        backend,
        record.parsed_settings(folder / TOKENIZER_CONFIG),
        record.thinned,
        record.note,
        record.original_ids,
        read_token_counts(folder / TOKEN_COUNTS, backend),
        summary.get("corpus", {}),
        record.made_from or {},
        record.unknown_parts(),
    )
    return padded_to_size(vocabulary)
