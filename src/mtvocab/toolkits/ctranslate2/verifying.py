"""A CTranslate2 folder. It is fed tokens, and looks up their IDs in lists of its own."""

import json
from pathlib import Path

from mtvocab._support.files import read_json
from mtvocab.core.backend import tokens_of
from mtvocab.core.folder import TOKENIZER
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, damaged, quote
from mtvocab.specials import BOS_TOKEN, EOS_TOKEN, UNK_TOKEN
from mtvocab.toolkits import interface
from mtvocab.toolkits.ctranslate2.importing import VocabularyFileVerifier
from mtvocab.toolkits.huggingface_verifying import check_rows, check_tokenizer
from mtvocab.toolkits.model_folders import (
    CONFIG,
    CTRANSLATE2_WEIGHTS,
    ctranslate2_shapes,
    place_in_json,
    read_settings,
)
from mtvocab.toolkits.verify.verifier import SIDES, Cause, Side, Verifier

_TENSORS: dict[str, Role] = {
    "encoder/embeddings_0/weight": "src",
    "decoder/embeddings/weight": "tgt",
    "decoder/projection/weight": "tgt",
}
_DEFAULTS = {
    "unk_token": "<unk>",
    "bos_token": "<s>",
    "eos_token": "</s>",
    "decoder_start_token": "<s>",
    "add_source_bos": False,
    "add_source_eos": False,
}


class CTranslate2Verifier(interface.Verifier):
    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path / CTRANSLATE2_WEIGHTS).is_file()

    def check(self, findings: Verifier, path: Path) -> str:
        if path.is_file():
            return VocabularyFileVerifier().check(findings, path)
        verify_ctranslate2(findings, path)
        return "a CTranslate2 model"


def verify_ctranslate2(verifier: Verifier, folder: Path) -> None:
    verifier.check_export_is_whole(folder)
    for role, name in verifier.roles(_list_of(folder, "src") == _list_of(folder, "tgt")).items():
        path, vocabulary = _list_of(folder, role), verifier.data.of(role)
        ids = {token: id_ for id_, token in enumerate(_tokens(path))}
        verifier.compare_tokens(
            Side(name, vocabulary, tokens_of(vocabulary.backend), ids), str(path)
        )
    _check_settings(verifier, folder / CONFIG)
    shapes = ctranslate2_shapes(folder)
    rows = {name: (shapes[name][0], role) for name, role in _TENSORS.items() if name in shapes}
    check_rows(verifier, folder / CTRANSLATE2_WEIGHTS, rows)
    if (folder / TOKENIZER).is_file():
        check_tokenizer(verifier, folder)
    else:
        verifier.unchecked.append(f"how text is cut: {folder} has no {TOKENIZER}.")


def _list_of(folder: Path, role: Role) -> Path:
    """In the order in which CTranslate2 looks."""
    for name in ("shared", SIDES[role]):
        for extension in ("json", "txt"):
            if (path := folder / f"{name}_vocabulary.{extension}").is_file():
                return path
    raise MtvocabError(
        f"{folder}: has {CTRANSLATE2_WEIGHTS}, but neither shared_vocabulary.json nor "
        f"{SIDES[role]}_vocabulary.json. Give the whole folder of a translation model."
    )


def _tokens(path: Path) -> list[str]:
    tokens = read_json(path) if path.suffix == ".json" else list(read_lines(path))
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise damaged(path, "it is no list of tokens", "Export again.")
    return tokens


def _check_settings(verifier: Verifier, path: Path) -> None:
    if not path.is_file():
        verifier.unchecked.append(f"the special tokens: there is no {path}.")
        return
    wanted: dict[str, str | bool] = {
        "unk_token": UNK_TOKEN,
        "bos_token": BOS_TOKEN,
        "eos_token": EOS_TOKEN,
        "decoder_start_token": BOS_TOKEN,
    }
    if (template := verifier.data.template) != "bos_eos":  # a JointBPETokenizer leaves that open
        wanted |= {"add_source_bos": False, "add_source_eos": template == "eos"}
    settings = _DEFAULTS | read_settings(path)
    causes = [
        Cause(
            place_in_json(path, key),
            f"{key} is {quote(settings[key])}.",
            f'Write `"{key}": {json.dumps(value)}`',
        )
        for key, value in wanted.items()
        if settings[key] != value
    ]
    verifier.differ("the model puts other special tokens around a sentence.", causes)
    if not causes:
        verifier.checked.append(f"the special tokens, in {path}.")
