"""A Hugging Face folder: its tokenizer as a stock `AutoTokenizer` runs it, and its model."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from mtvocab._support.files import read_json
from mtvocab.core.backend import tokens_of
from mtvocab.core.folder import TARGET, TOKENIZER, TOKENIZER_CONFIG, parse_backend
from mtvocab.core.standard import standard_copy
from mtvocab.core.vocabulary import Role
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.loading import load
from mtvocab.specials import MODEL_TOKEN_IDS, SPECIAL_ROLES, SPECIAL_TOKENS
from mtvocab.toolkits import interface
from mtvocab.toolkits.huggingface import HuggingFaceImporter
from mtvocab.toolkits.model_folders import (
    CONFIG,
    CTRANSLATE2_WEIGHTS,
    model_type,
    place_in_json,
    read_settings,
    safetensors_shapes,
)
from mtvocab.toolkits.verify.imported import verify_imported
from mtvocab.toolkits.verify.verifier import SIDES, Cause, Side, Verifier, encoder

_PLAIN_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
_MAY_BE_UNSET = ("bos_token_id", "forced_eos_token_id")
_TENSORS: dict[str, Role] = {
    "shared.weight": "src",
    "encoder.embed_tokens.weight": "src",
    "decoder.embed_tokens.weight": "tgt",
    "lm_head.weight": "tgt",
}
_SAVE_AGAIN = "Save the tokenizer there again."


class HuggingFaceVerifier(interface.Verifier):
    @classmethod
    def recognises(cls, path: Path) -> bool:
        is_converted = (path / CTRANSLATE2_WEIGHTS).is_file()
        return not is_converted and ((path / TOKENIZER).is_file() or model_type(path) is not None)

    def check(self, findings: Verifier, path: Path) -> str:
        if not path.is_dir():
            return verify_imported(findings, path, "Hugging Face", HuggingFaceImporter().convert)
        verify_huggingface(findings, path)
        return "a Hugging Face folder"


def verify_huggingface(verifier: Verifier, folder: Path) -> None:
    if (folder / TOKENIZER).is_file():
        check_tokenizer(verifier, folder)
    else:
        verifier.unchecked.append(
            f"which token each row stands for: {folder} has no {TOKENIZER}. If it has another "
            "vocabulary file, verify that."
        )
    if model_type(folder):
        _check_model(verifier, folder)


def check_tokenizer(verifier: Verifier, folder: Path) -> None:
    config = read_settings(folder / TOKENIZER_CONFIG)
    separate = (folder / TARGET / TOKENIZER).is_file()
    for role, name in verifier.roles(not separate).items():
        _check_side(verifier, folder / TARGET if separate and role == "tgt" else folder, role, name)
    if "mtvocab" in config:
        try:
            load(folder)
        except MtvocabError as error:
            cause = Cause(str(folder), str(error).removeprefix(f"{folder}: "))
            verifier.differ("the tokenizer's files are not those of one save.", [cause])
    if (kind := config.get("tokenizer_class")) not in _PLAIN_CLASSES:
        verifier.unchecked.append(
            f"what AutoTokenizer changes in {TOKENIZER}, since its class is {kind or 'not named'}."
        )


def _check_side(verifier: Verifier, folder: Path, role: Role, name: str) -> None:
    path, config = folder / TOKENIZER, read_settings(folder / TOKENIZER_CONFIG)
    backend = parse_backend(read_json(path), path)
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = bool(config.get("split_special_tokens"))
    ids, vocabulary = backend.get_vocab(), verifier.data.of(role)
    specials = [_spelling(config.get(key), ours, ids) for key, ours in SPECIAL_ROLES.items()]
    ours = [*specials, *tokens_of(vocabulary.backend)[len(SPECIAL_TOKENS) :]]
    side = Side(name, vocabulary, ours, dict(sorted(ids.items(), key=lambda row: row[1])))
    verifier.compare_tokens(side, str(path))

    def explain(line: str) -> Cause:
        if not backend.encode_special_tokens and any(token in line for token in specials):
            cause = "a special token that is typed in a sentence gets its ID."
            remedy = 'Write `"split_special_tokens": true`'
            return Cause(str(folder / TOKENIZER_CONFIG), cause, remedy)
        return Cause(str(path), "it has other merges, or normalises otherwise.", _SAVE_AGAIN)

    verifier.compare_cutting(side, encoder(backend), explain)
    if role == "src" and not side.moved():
        _check_source_ends(verifier, backend, path)


def _spelling(named: Any, ours: str, ids: Mapping[str, int]) -> str:
    token = named.get("content") if isinstance(named, dict) else named
    return token if isinstance(token, str) and token in ids else ours


def _check_source_ends(verifier: Verifier, backend: Tokenizer, path: Path) -> None:
    data = verifier.data
    if data.template == "bos_eos":  # a JointBPETokenizer, which leaves that to its users
        return
    here, there = (
        standard_copy(data.source.backend, data.template).encode("").ids,
        backend.encode("").ids,
    )
    if here != there:
        cause = "it was saved with another source_eos, or not by a TranslationTokenizer."
        what = f"a source gets the special IDs {here} here and {there} there."
        verifier.differ(what, [Cause(str(path), cause, _SAVE_AGAIN)])


def _check_model(verifier: Verifier, folder: Path) -> None:
    sizes = {role: verifier.data.of(role).backend.get_vocab_size() for role in SIDES}
    wanted = {"vocab_size": sizes["src"], "decoder_vocab_size": sizes["tgt"]}
    causes = [
        *_wrong_settings(folder / CONFIG, MODEL_TOKEN_IDS | wanted),
        *_wrong_settings(folder / "generation_config.json", MODEL_TOKEN_IDS),
    ]
    verifier.differ("the model's settings do not fit the tokenizer.", causes)
    if not causes:
        verifier.checked.append("the special IDs and sizes in the model's settings.")

    shapes = safetensors_shapes(folder)
    rows = {
        name: (shapes[name][0], role)
        for ending, role in _TENSORS.items()
        for name in shapes
        if name.endswith(ending) and shapes[name]
    }
    if rows and not any(role == "tgt" for _, role in rows.values()):  # all are tied to one
        rows |= {f"{name}, also the target's,": (size, "tgt") for name, (size, _) in rows.items()}
    check_rows(verifier, folder, rows)


def check_rows(verifier: Verifier, place: Path, rows: Mapping[str, tuple[int, Role]]) -> None:
    """`rows` has the size and the side of each embedding or output layer, by its name."""
    wrong = [
        f"{name} has {size:,} rows for {tokens:,} {SIDES[role]} tokens"
        for name, (size, role) in rows.items()
        if size != (tokens := verifier.data.of(role).backend.get_vocab_size())
    ]
    if wrong:
        cause = "the model was built for another vocabulary."
        remedy = "Use the tokenizer that it was trained with, or carry it over with `adapt_model`."
        verifier.differ(f"{'; '.join(wrong)}.", [Cause(str(place), cause, remedy)])
    elif rows:
        verifier.checked.append("the number of rows in the model's embeddings.")
    else:
        verifier.unchecked.append(f"the model's rows: {place} has no embeddings in a known format.")


def _wrong_settings(path: Path, wanted: Mapping[str, int]) -> Iterator[Cause]:
    settings = read_settings(path)
    for key in (key for key in wanted if key in settings):
        found = settings[key]
        if found not in (wanted[key], [wanted[key]]) and not (
            found is None and key in _MAY_BE_UNSET
        ):
            remedy = "Build the model's config with **pair.model_config()."
            yield Cause(
                place_in_json(path, key), f"{key} is {quote(found)}, not {wanted[key]}.", remedy
            )
