"""Verifying a CTranslate2 model. It is fed tokens, and looks up their IDs in lists of its own."""

import hashlib
import importlib.util
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from mtvocab.core.backend import tokens_of
from mtvocab.core.folder import CHAT_TEMPLATE, FILES, TARGET, TOKENIZER
from mtvocab.core.standard import AROUND
from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.loading import load
from mtvocab.models.files import CONFIG, read_settings
from mtvocab.models.fit import Problem
from mtvocab.specials import BOS_TOKEN, EOS_TOKEN, UNK_TOKEN
from mtvocab.toolkits.ctranslate2.files import (
    ONLY_LIST,
    TOKEN_LISTS,
    WEIGHTS,
    ids_of,
    read_tokens,
    token_list,
    weight_shapes,
)
from mtvocab.toolkits.ctranslate2.importing import VocabularyFileVerifier
from mtvocab.toolkits.interface import Verifier
from mtvocab.toolkits.manifest import read_manifest
from mtvocab.toolkits.verify.findings import Cause, CheckLog, Findings, place_in_json
from mtvocab.toolkits.verify.pretrained import Pretrained
from mtvocab.toolkits.verify.sides import SIDES, Side, numbering_difference
from mtvocab.toolkits.verify.stock import compare_with_stock

TOKENIZER_FILES = (*FILES, *(f"{TARGET}/{name}" for name in FILES))
ADD_AS_SPELLED = "Add them as AddedToken(text, normalized=False), with no lstrip or rstrip."

_KIND = "a CTranslate2 model"
_TENSORS: dict[str, Role] = {
    "encoder/embeddings_0/weight": "src",
    "decoder/embeddings/weight": "tgt",
    "decoder/projection/weight": "tgt",
}

Lists = Mapping[Role, list[str]]  # the model's tokens of each side


class CTranslate2Verifier(Verifier):
    """Verifies a folder that CTranslate2 opens, and the tokenizer in it."""

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path / WEIGHTS).is_file()

    def check(self, findings: Findings, path: Path) -> str:
        if path.is_file():
            return VocabularyFileVerifier().check(findings, path)
        files = {role: token_list(path, role) for role in ROLES}
        lists = {role: read_tokens(file) for role, file in files.items()}
        findings.check_export_is_whole(path, _harmless_changes(path, lists))
        for role, name in findings.roles(shared=files["src"] == files["tgt"]).items():
            vocabulary = findings.data.of(role)
            side = Side(name, vocabulary, tokens_of(vocabulary.backend), ids_of(lists[role]))
            findings.compare_tokens(side, str(files[role]))
            if respelled := respelled_tokens(vocabulary.backend):
                what = f"`tokenize` does not give the {name} tokens {quote(respelled)} as spelled."
                cause = "CTranslate2 does not know the spelling that it gives."
                findings.differ(what, [Cause(str(files[role]), cause, ADD_AS_SPELLED)])
        _check_our_settings(findings, path / CONFIG)
        if (path / TOKENIZER).is_file():
            compare_with_stock(findings, path)
        else:
            findings.leave_out("how text is cut", f"{path} has no {TOKENIZER}.")
        _check_weights(findings, path, lists)
        return _KIND

    def check_pretrained(self, log: CheckLog, pretrained: Pretrained, path: Path) -> str:
        if path.is_file():
            return super().check_pretrained(log, pretrained, path)
        lists = {role: read_tokens(token_list(path, role)) for role in ROLES}
        for role in ROLES:
            _compare_pretrained_tokens(log, pretrained, role, lists[role], token_list(path, role))
        if (stock := pretrained.stock) is not None:
            wanted = {key: getattr(stock, key) for key in ("unk_token", "eos_token")}
            if token_list(path, "tgt").name == ONLY_LIST:
                del wanted["eos_token"]  # a chat model may stop at the end of its turn instead
            _check_settings(log, path / CONFIG, {k: v for k, v in wanted.items() if v})
        why = "a tokenizer says neither where its decoder starts, nor which tokens you feed."
        log.leave_out("the special tokens around a sentence", why)
        _check_weights(log, path, lists)
        return _KIND


def respelled_tokens(backend: Tokenizer) -> list[str]:
    """Return the added tokens that `tokenize` spells otherwise than the vocabulary does.

    It gives the text that matched, after normalisation and with any space that it swallowed.
    """
    added = {i: t.content for i, t in backend.get_added_tokens_decoder().items() if not t.special}
    lines = [f"a {token} a" for token in added.values()]
    found = {
        added[id_]
        for encoding in backend.encode_batch(lines, add_special_tokens=False)
        for id_, spelling in zip(encoding.ids, encoding.tokens, strict=True)
        if added.get(id_, spelling) != spelling
    }
    return sorted(found)


def _harmless_changes(folder: Path, lists: Lists) -> list[str]:
    """Return the files of an export that may differ from its manifest.

    The weights do not say which tokens they belong to. So the lists may only have been saved in
    another form, while the tokenizer and the settings can be checked in full.
    """
    manifest = read_manifest(folder)
    exported = manifest.sha256.values() if manifest else ()
    as_exported = (json.dumps(tokens, indent=2).encode() for tokens in lists.values())
    same_tokens = all(hashlib.sha256(text).hexdigest() in exported for text in as_exported)
    return [CONFIG, *TOKENIZER_FILES, CHAT_TEMPLATE, *(TOKEN_LISTS if same_tokens else ())]


def _compare_pretrained_tokens(
    log: CheckLog, pretrained: Pretrained, role: Role, tokens: list[str], file: Path
) -> None:
    """Compare the IDs, allowing for what CTranslate2's own converter does at the end of a list.

    It drops OPUS-MT's `<pad>` and a `<mask>` without a row, and makes up tokens for spare rows.
    """
    ids, _ = pretrained.target if role == "tgt" and pretrained.target else pretrained.source
    optional = {getattr(pretrained.stock, key, None) for key in ("pad_token", "mask_token")}
    ours = [(id_, t) for t, id_ in ids.items() if id_ < len(tokens) or t not in optional]
    theirs = ids_of(tokens[: max(ids.values()) + 1])
    if what := numbering_difference(SIDES[role], ours, theirs):
        cause = "it was converted with another tokenizer, or before an edit."
        log.differ(what, [Cause(str(file), cause, "Convert the model again.")])
    else:
        log.checked.append(f"the IDs of {len(ours):,} {SIDES[role]} tokens, in {file}.")


def _check_our_settings(findings: Findings, path: Path) -> None:
    data, settings = findings.data, read_settings(path)
    wanted: dict[str, Any] = {
        "unk_token": UNK_TOKEN,
        "eos_token": EOS_TOKEN,
        "decoder_start_token": BOS_TOKEN,
    }
    # A JointBPETokenizer is only the vocabulary of a pair, which the model's folder describes.
    has_own = not data.is_pair and (path.parent / TOKENIZER).is_file()
    before, after = AROUND[(load(path.parent) if has_own else data).framing.source]
    wanted |= {"add_source_bos": bool(before), "add_source_eos": bool(after)}
    if settings.get("add_source_bos"):  # nothing else uses it
        wanted["bos_token"] = BOS_TOKEN
    _check_settings(findings, path, wanted)
    if data.tgt_lang:
        why = "CTranslate2 adds none. TranslationTokenizer.tokenize does; other tokenizers do not."
        findings.leave_out(f"the tag of tgt_lang {quote(data.tgt_lang)}", why)


def _check_settings(log: CheckLog, path: Path, wanted: Mapping[str, Any]) -> None:
    if not path.is_file():
        log.leave_out("the special tokens", f"there is no {path}.")
        return
    settings = read_settings(path)
    causes = [
        Cause(
            place_in_json(path, key),
            f"{key} is {json.dumps(settings[key]) if key in settings else 'missing'}.",
            f'Write `"{key}": {json.dumps(value)}`',
        )
        for key, value in wanted.items()
        if settings.get(key) != value
    ]
    log.differ("the model uses other special tokens.", causes)
    if not causes:
        log.checked.append(f"the special tokens, in {path}.")


def _check_weights(log: CheckLog, folder: Path, lists: Lists) -> None:
    """Check that each listed token has a row, and have CTranslate2 run the model if it can."""
    shapes = weight_shapes(folder)
    rows = {name: (shapes[name][0], role) for name, role in _TENSORS.items() if name in shapes}
    wrong = [
        Problem(f"{name} has {size:,} rows for {len(lists[role]):,} {SIDES[role]} tokens")
        for name, (size, role) in rows.items()
        if size != len(lists[role])
    ]
    log.record_rows(folder / WEIGHTS, wrong, any_known=bool(rows))
    # With a token that has no row, it would read past the end of its weights.
    can_run = rows and not log.differences and importlib.util.find_spec("ctranslate2")
    is_translator = token_list(folder, "tgt").name != ONLY_LIST
    if can_run and (is_translator or all(name.startswith("decoder/") for name in shapes)):
        _run_model(folder, lists, is_translator=is_translator)
        log.checked.append("that CTranslate2 itself opens the model, and scores a sentence.")


def _run_model(folder: Path, lists: Lists, *, is_translator: bool) -> None:
    import ctranslate2

    try:
        if is_translator:
            translator = ctranslate2.Translator(str(folder), compute_type="auto")
            translator.score_batch([lists["src"][-1:]], [lists["tgt"][-1:]])
        else:
            ctranslate2.Generator(str(folder), compute_type="auto").score_batch([lists["tgt"][-2:]])
    except (RuntimeError, ValueError, IndexError) as error:
        raise MtvocabError(
            f"{folder}: CTranslate2 cannot run this model ({error}). Export it again."
        ) from None
