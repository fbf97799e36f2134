"""Exports and verifies the folder of a CTranslate2 model, and imports a vocabulary file of one.

CTranslate2 is fed tokens, and looks up their IDs in lists of its own. Its folder is read here by
its rules, without that library.
"""

import hashlib
import importlib.util
import json
import re
import struct
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Literal

from pydantic import Field
from tokenizers import Tokenizer

from mtvocab._support.files import open_bytes, read_json, refuse_lfs_pointer
from mtvocab._support.protection import reading_own_output
from mtvocab.core.folder import CHAT_TEMPLATE, FILES, TARGET, TOKENIZER, save
from mtvocab.core.standard import AROUND
from mtvocab.core.vocabulary import ROLES, Role, TokenizerData
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, UsageError, damaged, quote
from mtvocab.formats.loading import load
from mtvocab.formats.manifest import read_manifest
from mtvocab.models.files import CONFIG, Shapes, model_type, read_settings
from mtvocab.specials import BOS_TOKEN, EOS_TOKEN, ESCAPE, UNK_TOKEN
from mtvocab.toolkits.interface import Exported, ExportJob, Toolkit, ToolkitOptions
from mtvocab.toolkits.listing import Listing
from mtvocab.toolkits.vocabulary_files import ListOptions, convert_lists, side_files, verify_list
from mtvocab.verifying.checkpoint import compare_with_stock, is_stock
from mtvocab.verifying.findings import SIDES, Cause, Findings, place_in_json

WEIGHTS = "model.bin"
_TOKEN_LISTS = tuple(
    f"{side}_vocabulary.{extension}"
    for side in ("shared", "source", "target")
    for extension in ("json", "txt")
)
_ONLY_LIST = "vocabulary.json"  # what a model without a source and a target has in their place

_KNOWN_LAYOUTS = range(4, 7)  # the versions of model.bin that are laid out as we read it

_LIST_NAME = r"(source|source_\d+|target|shared)_vocabulary\.txt"
_LIST_KIND = "a CTranslate2 vocabulary"

_TOKENIZER_FILES = (*FILES, *(f"{TARGET}/{name}" for name in FILES))
_ADD_AS_SPELLED = "Add them as AddedToken(text, normalized=False), with no lstrip or rstrip."
_TENSORS: dict[str, Role] = {
    "encoder/embeddings_0/weight": "src",
    "decoder/embeddings/weight": "tgt",
    "decoder/projection/weight": "tgt",
}

Lists = Mapping[Role, list[str]]  # the model's tokens of each side

# Left by an earlier model, each of these would be read in place of ours, or with them.
_STALE = (*_TOKEN_LISTS, *_TOKENIZER_FILES)

Quantization = Literal[
    "float32",
    "float16",
    "bfloat16",
    "int16",
    "int8",
    "int8_float32",
    "int8_float16",
    "int8_bfloat16",
]


class CTranslate2Options(ToolkitOptions):
    """Holds the options of an export to CTranslate2."""

    quantization: Quantization = Field("float32", description="the type of the saved weights")
    approximate: bool = Field(False, description="keep quantised weights whose scores are far off")


def export(job: ExportJob, options: CTranslate2Options) -> Exported:
    """Convert a model, check it against the original, and put its tokenizer beside it."""
    if job.model is None:
        raise UsageError(
            "An export to CTranslate2 converts a model. Pass it, or its folder, as model=."
        )
    with reading_own_output():
        holds_a_model = model_type(job.folder)
    if holds_a_model:
        raise MtvocabError(
            f"{job.folder}: holds a Hugging Face model, whose config.json the export would "
            "replace. Export to another folder."
        )
    if absent := [name for name in ("ctranslate2", "torch") if not importlib.util.find_spec(name)]:
        raise MtvocabError(
            f"An export to CTranslate2 needs {' and '.join(absent)}. Install the extra: in "
            'a clone of mtvocab, pip install ".[ctranslate2]".'
        )
    from mtvocab.toolkits.ctranslate2.converting import as_the_model_learned, convert, prepared

    data = as_the_model_learned(job.model, job.data)
    model = prepared(job.model, data)
    for vocabulary in data.vocabularies().values():
        if respelled := _respelled_tokens(vocabulary.backend):
            raise MtvocabError(
                f"Nothing was exported: `tokenize` does not give the added tokens "
                f"{quote(respelled)} as they are spelled, so CTranslate2 would read them as "
                f"other tokens. {_ADD_AS_SPELLED}"
            )
    with tempfile.TemporaryDirectory(prefix="mtvocab-") as name:
        scratch = Path(name)
        converted = convert(model, data, scratch, options.quantization, options.approximate)
        save(data, scratch / "tokenizer", with_a_model=True)
        files = {
            path.relative_to(part).as_posix(): path.read_bytes()
            for part in (converted, scratch / "tokenizer")
            for path in sorted(part.rglob("*"))
            if path.is_file()
        }
    step = f"Open it with ctranslate2.Translator({str(job.folder)!r}), and feed it tokenize(line)"
    return Exported(dict.fromkeys(_STALE) | files, job.folder, step, editable=[CONFIG])


def verify(findings: Findings, path: Path) -> str:
    """Check a folder that CTranslate2 opens, with the tokenizer in it, or one of its lists."""
    if path.is_file():
        return verify_list(findings, _read_list(path), "CTranslate2")
    files = {role: _token_list(path, role) for role in ROLES}
    lists = {role: _read_tokens(file) for role, file in files.items()}
    findings.check_export_is_whole(path, _harmless_changes(path, lists))
    for role, name in findings.roles(shared=files["src"] == files["tgt"]).items():
        _check_tokens(findings, role, name, lists[role], files[role])
    if not findings.here.data:
        _check_stock_settings(findings, path)
    else:
        _check_our_settings(findings, findings.here.data, path / CONFIG)
        if (path / TOKENIZER).is_file():
            compare_with_stock(findings, path)
        else:
            findings.leave_out("how text is cut", f"{path} has no {TOKENIZER}.")
    _check_weights(findings, path, lists)
    return "a CTranslate2 model"


def _check_tokens(findings: Findings, role: Role, name: str, tokens: list[str], file: Path) -> None:
    """Compare the IDs of one side, and check that `tokenize` spells each token as it is listed."""
    side, causes = findings.side(role, name, _ids_of(tokens)), []
    if not side.vocabulary:
        # At the end of a list, CTranslate2's own converter drops OPUS-MT's `<pad>` and a `<mask>`
        # without a row, and makes up tokens for spare rows.
        optional = {getattr(findings.here.native, key, None) for key in ("pad_token", "mask_token")}
        ours = ["" if i >= len(tokens) and t in optional else t for i, t in enumerate(side.ours)]
        side = replace(side, ours=ours, theirs=_ids_of(tokens[: len(ours)]))
        cause = "it was converted with another tokenizer, or before an edit."
        causes = [Cause(str(file), cause, "Convert the model again.")]
    findings.compare_tokens(side, str(file), causes)
    if side.vocabulary and (respelled := _respelled_tokens(side.backend)):
        what = f"`tokenize` does not give the {name} tokens {quote(respelled)} as spelled."
        cause = "CTranslate2 does not know the spelling that it gives."
        findings.differ(what, [Cause(str(file), cause, _ADD_AS_SPELLED)])


def _respelled_tokens(backend: Tokenizer) -> list[str]:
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
    return [CONFIG, *_TOKENIZER_FILES, CHAT_TEMPLATE, *(_TOKEN_LISTS if same_tokens else ())]


def _check_our_settings(findings: Findings, data: TokenizerData, path: Path) -> None:
    settings = read_settings(path)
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


def _check_stock_settings(findings: Findings, folder: Path) -> None:
    """Check the special tokens that somebody else's tokenizer names."""
    if is_stock(findings.here):
        wanted = {key: getattr(findings.here.native, key) for key in ("unk_token", "eos_token")}
        if _token_list(folder, "tgt").name == _ONLY_LIST:
            del wanted["eos_token"]  # a chat model may stop at the end of its turn instead
        _check_settings(findings, folder / CONFIG, {k: v for k, v in wanted.items() if v})
    why = "a tokenizer says neither where its decoder starts, nor which tokens you feed."
    findings.leave_out("the special tokens around a sentence", why)


def _check_settings(findings: Findings, path: Path, wanted: Mapping[str, Any]) -> None:
    if not path.is_file():
        findings.leave_out("the special tokens", f"there is no {path}.")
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
    findings.differ("the model uses other special tokens.", causes)
    if not causes:
        findings.checked.append(f"the special tokens, in {path}.")


def _check_weights(findings: Findings, folder: Path, lists: Lists) -> None:
    """Check that each listed token has a row, and have CTranslate2 run the model if it can."""
    shapes = _weight_shapes(folder)
    rows = {name: (shapes[name][0], role) for name, role in _TENSORS.items() if name in shapes}
    wrong = [
        f"{name} has {size:,} rows for {len(lists[role]):,} {SIDES[role]} tokens"
        for name, (size, role) in rows.items()
        if size != len(lists[role])
    ]
    findings.record_rows(folder / WEIGHTS, wrong, any_known=bool(rows))
    # With a token that has no row, it would read past the end of its weights.
    can_run = rows and not findings.differences and importlib.util.find_spec("ctranslate2")
    is_translator = _token_list(folder, "tgt").name != _ONLY_LIST
    if can_run and (is_translator or all(name.startswith("decoder/") for name in shapes)):
        _run_model(folder, lists, is_translator=is_translator)
        findings.checked.append("that CTranslate2 itself opens the model, and scores a sentence.")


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


def _read_list(path: Path) -> Listing:
    """Read a list in its older form. A token's ID is its line, and a missing `<unk>` is last."""
    ids: dict[str, int] = {}
    for id_, token in enumerate(read_lines(path)):
        # A repeated token keeps its place, but text only ever gives the first.
        ids[f"{ESCAPE}{id_}" if token in ids else token] = id_
    ids.setdefault("<unk>", len(ids))
    return Listing.of(path, _LIST_KIND, ids)


def _token_list(folder: Path, role: Role) -> Path:
    """Return the file from which CTranslate2 takes the tokens of one side."""
    names = [name for name in _TOKEN_LISTS if name.startswith(("shared", SIDES[role]))]
    for name in (*names, _ONLY_LIST):
        if (folder / name).is_file():
            return folder / name
    raise MtvocabError(
        f"{folder}: has {WEIGHTS}, but no shared_vocabulary.json, {SIDES[role]}_vocabulary.json "
        f"or {_ONLY_LIST}. Give the whole folder of the model."
    )


def _read_tokens(path: Path) -> list[str]:
    """Return the tokens of a list, in the order of their IDs."""
    if path.suffix == ".txt":
        lines = path.read_bytes().decode(errors="replace").removesuffix("\n").split("\n")
        # A carriage return is part of its token, unless every line has one.
        return [line[:-1] for line in lines] if all(n.endswith("\r") for n in lines) else lines
    tokens = read_json(path)
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise damaged(path, "it is no list of tokens", "Export again.")
    return tokens


def _ids_of(tokens: list[str]) -> dict[str, int]:
    """Number the tokens of a list. One that stands twice has the ID of its first place.

    >>> _ids_of(["a", "b", "a", "c"])
    {'a': 0, 'b': 1, 'c': 3}
    """
    ids: dict[str, int] = {}
    for id_, token in enumerate(tokens):
        ids.setdefault(token, id_)
    return ids


def _weight_shapes(folder: Path) -> Shapes:
    """Read the shape of each tensor in the weights. A layout that is unknown here gives none."""
    path, shapes = folder / WEIGHTS, {}
    refuse_lfs_pointer(path)
    with open_bytes(path) as stream:
        try:
            if _number(stream, "I") not in _KNOWN_LAYOUTS:
                return {}
            _kind, _revision = _string(stream), _number(stream, "I")
            for _ in range(_number(stream, "I")):
                name = _string(stream)
                shapes[name] = tuple(_number(stream, "I") for _ in range(_number(stream, "B")))
                _dtype, size = _number(stream, "B"), _number(stream, "I")
                stream.seek(size, 1)
            for _ in range(_number(stream, "I")):  # tied weights are stored once
                alias, name = _string(stream), _string(stream)
                shapes[alias] = shapes[name]
        except (struct.error, ValueError, KeyError):
            raise damaged(path, "it is cut short, or no CTranslate2 model") from None
    return shapes


def _number(stream: BinaryIO, code: str) -> int:
    return struct.unpack(f"<{code}", stream.read(struct.calcsize(f"<{code}")))[0]


def _string(stream: BinaryIO) -> str:
    return stream.read(_number(stream, "H")).removesuffix(b"\0").decode()


TOOLKIT = Toolkit(
    title="CTranslate2",
    file_kind=_LIST_KIND,
    owns=lambda path: re.fullmatch(_LIST_NAME, path.name) is not None,
    convert=lambda path, options: convert_lists(_read_list, side_files(path, (), options), options),
    import_options=ListOptions,
    verify=verify,
    verifies=lambda path: (path / WEIGHTS).is_file(),
    export=export,
    export_options=CTranslate2Options,
    converts_model=True,
)
