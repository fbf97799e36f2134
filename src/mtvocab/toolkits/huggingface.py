"""Hugging Face: a `tokenizer.json`, or a checkpoint's folder. Every folder that we save is one.

An import renumbers the tokenizer so that its specials are ours, and keeps its pipeline. `verify`
runs a folder's tokenizer as `AutoTokenizer` does, and holds the model beside it against ours.
"""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, pre_tokenizers

from mtvocab._support.files import read_json
from mtvocab._support.output import holds_a_model
from mtvocab.core.backend import deep_copy, tags_of
from mtvocab.core.folder import CHAT_TEMPLATE, TOKENIZER, parse_backend, refuses_stock
from mtvocab.core.pipeline import tag_for
from mtvocab.core.standard import AROUND, Framing, standardise, template_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, quote, warn
from mtvocab.formats.agreement import Limit, encoder
from mtvocab.formats.loading import load
from mtvocab.formats.paths import (
    PathKind,
    config_beside,
    is_tokenizer_json,
    kind_of,
    main_file,
    stock_tokenizer,
)
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.token_lists import (
    cut_specials,
    find_specials,
    is_language_tag,
    numbered,
    without_special_merges,
)
from mtvocab.models.files import (
    ADAPTER_CONFIG,
    CONFIG,
    GENERATION_CONFIG,
    model_type,
    read_settings,
)
from mtvocab.models.fit import ModelFacts, Needs, Problem, problems
from mtvocab.opening import Opened, open_tokenizer
from mtvocab.specials import BOS_ID, EOS_ID, SPECIAL_ROLES, SPECIAL_TOKENS, UNK_ID, UNK_TOKEN
from mtvocab.toolkits.ctranslate2.folder import WEIGHTS as CTRANSLATE2_WEIGHTS
from mtvocab.toolkits.interface import Converted, ImportOptions, Judged, Toolkit, refuse_inexact
from mtvocab.toolkits.listing import Listing, typed_specials
from mtvocab.verifying.checkpoint import (
    AUTO_TOKENIZER,
    SAVE_AGAIN,
    check_checkpoint,
    check_no_dropout,
    compare_with_stock,
    is_stock,
)
from mtvocab.verifying.findings import (
    USE_ITS_OWN,
    Cause,
    Findings,
    Judge,
    as_encoder,
    other_cuts,
    place_in_json,
    verify_imported,
)

# The other options name special tokens, whose spelling changes.
_KEPT_OPTIONS = ("model_max_length", "padding_side", "truncation_side")
_AS_IT_IS = (
    "To change a checkpoint's vocabulary under its own IDs, class and settings, give it to "
    "`mtvocab extend` or `mtvocab shrink` as it is."
)
_USE_THE_FILES = "These files say what the model learned: open them with TranslationTokenizer.load."
_ANY_WORD = "a"


def convert(path: Path, options: ImportOptions) -> Converted:
    """Import a checkpoint's folder or a tokenizer's JSON file."""
    file = main_file(path)
    kind = kind_of(path)
    if kind is PathKind.OURS:
        data = load(path)
        target = data.separate_target and _as_numbered(data.separate_target)
        return Converted(replace(data, source=_as_numbered(data.source), separate_target=target))
    if kind is PathKind.PLAIN_JSON:
        return Converted(load(path))
    if kind is PathKind.CHECKPOINT:
        try:
            stock = stock_tokenizer(path)
        except MtvocabError as error:
            if not file.is_file():
                raise
            raise MtvocabError(
                f"{error} Its class may cut text otherwise than {TOKENIZER} says. To import "
                f"that as it stands, name the file: {file}"
            ) from None
        return _convert_stock(stock, path, approximate=options.approximate)
    backend = parse_backend(read_json(file), file)
    return _convert_backend(backend, file, config_beside(file), approximate=options.approximate)


def _as_numbered(vocabulary: Vocabulary) -> Vocabulary:
    """Return one of our own vocabularies with `original_ids` that lead to itself."""
    return replace(vocabulary, original_ids=list(range(vocabulary.backend.get_vocab_size())))


def _convert_stock(stock: Any, folder: Path, *, approximate: bool) -> Converted:
    """Convert what `AutoTokenizer` loaded. Its class may have rebuilt the pipeline of the files."""
    specials = {role: getattr(stock, role) for role in SPECIAL_ROLES}
    if hasattr(stock, "backend_tokenizer"):
        backend = deep_copy(stock.backend_tokenizer)
        return _convert_backend(backend, folder / TOKENIZER, specials, approximate=approximate)
    if not hasattr(stock, "sp_model"):
        raise MtvocabError(
            f"{folder}: a {type(stock).__name__} has neither a {TOKENIZER} nor a SentencePiece "
            "model. Import its vocabulary file, with its codes as the model."
        )
    # As M2M100 does, it looks the pieces of a SentencePiece model up in a vocabulary of its own.
    model = SentencePieceModel(stock.sp_model.serialized_model_proto(), folder)
    ids = stock.get_vocab() | getattr(stock, "lang_token_to_id", {})  # its codes may be unlisted
    listing = Listing.of(folder, "a checkpoint", ids, list(specials.values()))
    tags = {row: id_ for row, id_ in listing.rows.items() if is_language_tag(row)}
    listing = replace(listing, tags=tags, decoder_start=_decoder_start(folder, len(ids)))
    vocabulary, judge = listing.with_segmenter(model, others=set(ids).difference(model.pieces))
    around = stock.convert_ids_to_tokens(stock("")["input_ids"])
    data, lost = _framed(vocabulary, around, ids, folder, approximate=approximate)
    return Converted(carry_settings(data, folder, lost), [judge])


def _convert_backend(
    theirs: Tokenizer, file: Path, specials: Mapping[str, Any], *, approximate: bool
) -> Converted:
    """Convert the backend of `file`. `specials` may name its special tokens, by their roles."""
    in_checkpoint = file.name == TOKENIZER and kind_of(file.parent) is PathKind.CHECKPOINT
    start = _decoder_start(file.parent, theirs.get_vocab_size()) if in_checkpoint else None
    theirs.no_padding()
    theirs.no_truncation()
    vocabulary, judge = _renumber(theirs, file, specials, start)

    around = theirs.encode("").tokens
    data, lost = _framed(vocabulary, around, theirs.get_vocab(), file, approximate=approximate)
    old_ids = vocabulary.original_ids or []
    kept = {*old_ids[: len(SPECIAL_TOKENS)], *(old_ids[id_] for id_ in tags_of(vocabulary.backend))}
    added = theirs.get_added_tokens_decoder().items()
    if further := [token.content for id_, token in added if token.special and id_ not in kept]:
        lost.append(f"that {len(further):,} more tokens, such as {quote(further[0])}, are special")
    if in_checkpoint:
        return Converted(carry_settings(data, file.parent, lost), [judge])
    _warn_of_losses(lost)
    return Converted(data, [judge])


def _renumber(
    theirs: Tokenizer, path: Path, config: Mapping[str, Any], decoder_start: int | None
) -> Judged:
    """Return a copy of `theirs` with our specials as IDs 0 to 3, and its IDs as `original_ids`.

    `config` may name the specials, as a `tokenizer_config.json` does. `decoder_start` is the ID
    from which its model starts decoding.
    """
    spec, ids = json.loads(theirs.to_str()), theirs.get_vocab()
    specials = _specials(spec, ids, config)
    if decoder_start not in (None, ids.get(specials[BOS_ID] or "")):
        specials[BOS_ID] = None  # <bos> leads elsewhere, so their start token needs its own row
    listing = Listing.of(path, "a tokenizer.json", ids, specials)
    added = [token["content"] for token in spec["added_tokens"] if token["content"] in listing.rows]
    tags = {token: ids[token] for token in added if is_language_tag(token, bare_too=True)}
    listing = replace(listing, tags=tags, decoder_start=decoder_start)
    tokens = numbered(listing.rows)
    spelling = dict(zip(listing.rows, tokens[len(SPECIAL_TOKENS) :], strict=True))
    dropped = [token for token in specials if token]

    spec["model"] = _renumbered_model(spec["model"], tokens, spelling, dropped, path)
    # With us no text gives a special token, so the file's further ones become ordinary.
    spec["added_tokens"] = [
        token | {"special": False}
        for token in spec["added_tokens"]
        if spelling.get(token["content"]) == token["content"] and token["content"] not in tags
    ]
    backend = parse_backend(spec | {"post_processor": None}, path)
    if spec["model"]["type"] != "BPE" or spec["model"]["ignore_merges"]:
        steps = [backend.pre_tokenizer] if backend.pre_tokenizer else []
        backend.pre_tokenizer = pre_tokenizers.Sequence([*steps, cut_specials()])
    limits = [typed_specials(dropped), listing.tags_inside_text()]
    judge = Judge(as_encoder("tokenizers", ids, encoder(theirs)), other_cuts(path), limits)
    return listing.around(standardise(backend)), judge


def _specials(
    spec: Mapping[str, Any], ids: Mapping[str, int], config: Mapping[str, Any]
) -> list[str | None]:
    """Return the padding, unknown, start and end tokens: as `config` names them, or by spelling."""
    specials = find_specials(ids)
    for role, key in enumerate(SPECIAL_ROLES):
        named = config.get(key)
        named = named.get("content") if isinstance(named, dict) else named
        if isinstance(named, str) and named in ids:
            specials[role] = named
    model = spec["model"]
    if model.get("unk_id") is not None:
        specials[UNK_ID] = model["vocab"][model["unk_id"]][0]
    elif model.get("unk_token") in ids:
        specials[UNK_ID] = model["unk_token"]
    elif specials[UNK_ID] is None:  # a byte-level model needs none, and any special will do
        added = (token["content"] for token in spec["added_tokens"] if token["special"])
        specials[UNK_ID] = next(added, None)
    return specials


def _renumbered_model(
    model: dict[str, Any],
    tokens: Sequence[str],
    spelling: Mapping[str, str],
    dropped: Sequence[str],
    path: Path,
) -> dict[str, Any]:
    """Return the JSON of the model with `tokens` as its vocabulary, in that order.

    Added tokens enter the model too, because only there can a token be given its ID. `spelling`
    has our spelling of each of their tokens, and `dropped` are their specials.
    """
    if model["type"] == "Unigram":
        scores = {spelling.get(token): score for token, score in model["vocab"]}
        # A higher score would let an added token win inside words, and a lower one would change
        # the penalty for unknown text, which follows from the lowest.
        lowest = min(score for _, score in model["vocab"])
        vocab = [(token, scores.get(token, lowest)) for token in tokens]
        return model | {"vocab": vocab, "unk_id": UNK_ID}
    changes: dict[str, Any] = {"vocab": {token: id_ for id_, token in enumerate(tokens)}}
    if model["unk_token"] is not None:
        changes["unk_token"] = UNK_TOKEN
    if model["type"] == "BPE":
        prefix = model["continuing_subword_prefix"] or ""
        changes["merges"] = without_special_merges(model["merges"], dropped, prefix)
    return model | changes


def _framed(
    vocabulary: Vocabulary,
    around: list[str],
    ids: Mapping[str, int],
    path: Path,
    *,
    approximate: bool,
) -> tuple[TokenizerData, list[str]]:
    """Return a pair that puts the owner's tokens `around` a source, and what is lost of that.

    `ids` are the owner's. A language tag in front is left to each call, as its `tgt_lang`.
    """
    lost, old_ids = [], vocabulary.original_ids or []
    if around and around[0] in tags_of(vocabulary.backend).values():
        lost.append(f"that a source starts with {quote(around[0])}, unless tgt_lang names that")
        around = around[1:]
    ours: dict[int | None, int] = {old_ids[BOS_ID]: BOS_ID, old_ids[EOS_ID]: EOS_ID}
    template = template_of([ours.get(ids.get(token), UNK_ID) for token in around])
    if template is None:
        problem = f"gives a source the special tokens {quote(around)}, and the import only <eos>."
        remedy = "Edit the checkpoint as it is, with `mtvocab extend` or `mtvocab shrink`"
        refuse_inexact(path, problem, remedy, approximate=approximate)
    return TokenizerData(vocabulary, framing=Framing(template or "eos")), lost


def _decoder_start(folder: Path, size: int) -> int | None:
    """Return the ID from which the checkpoint's model starts decoding, if it has a decoder."""
    for name in (GENERATION_CONFIG, CONFIG):
        start = read_settings(folder / name).get("decoder_start_token_id")
        if isinstance(start, int) and 0 <= start < size:
            return start
    return None


def carry_settings(data: TokenizerData, folder: Path, lost: Sequence[str] = ()) -> TokenizerData:
    """Return the import of a checkpoint with its length limit and sides, and name the `lost`."""
    config = config_beside(folder / TOKENIZER)
    if config.get("chat_template") or (folder / CHAT_TEMPLATE).is_file():
        lost = ["the chat template", *lost]
    _warn_of_losses(lost)
    return replace(data, options={key: config[key] for key in _KEPT_OPTIONS if config.get(key)})


def _warn_of_losses(lost: Sequence[str]) -> None:
    if lost:
        warn(f"The import does not keep {'; '.join(lost)}. {_AS_IT_IS}")


def save_model_config(name: str, folder: Path) -> None:
    """Save the config of the model that a tokenizer came with: it names the decoder's start."""
    from transformers import AutoConfig

    if name:
        with contextlib.suppress(OSError, ValueError):  # it came without a model
            config = AutoConfig.from_pretrained(
                name, local_files_only=True, trust_remote_code=False
            )
            config.save_pretrained(folder)


def verify(findings: Findings, path: Path) -> str:
    """Check a folder that `from_pretrained` opens, or a tokenizer's JSON file."""
    if not path.is_dir():
        return _verify_file(findings, path)
    here = there = findings.here
    if not _has_tokenizer(path):
        why = f"{path} has no {TOKENIZER}. If it has another vocabulary file, verify that."
        findings.leave_out("which token each row stands for", why)
    elif is_stock(here) and here.path and here.path.resolve() == path.resolve():
        check_checkpoint(findings, path, here)  # there are no two tokenizers to compare
    else:
        loaded = compare_with_stock(findings, path)
        there = loaded["src"]
        _compare_frame(findings, path, there)
        if here.data:
            _check_labels(findings, path, there, loaded["tgt"])
        else:
            check_checkpoint(findings, path, there)

    if here.data:
        remedy = "Build the model's config with **pair.model_config()."
        _check_model(findings, path, Needs.of(here.data), remedy)
    elif stock := next(filter(is_stock, (here, there)), None):
        remedy = "Write the ID that the tokenizer has for that token."
        _check_model(findings, path, Needs.of_stock(stock.native), remedy)
    return "a Hugging Face folder"


def _verify_file(findings: Findings, path: Path) -> str:
    """Check a tokenizer's JSON file. `tokenizers` itself runs one that is in its format."""

    def imported() -> TokenizerData:
        return convert(path, ImportOptions(approximate=True)).data

    if kind_of(path) is PathKind.PLAIN_JSON:
        return verify_imported(findings, path, "the pure-Python tokenizer", imported)
    spec = read_json(path)
    theirs = open_tokenizer(parse_backend(spec, path)).source
    check_no_dropout(findings, path, spec["model"].get("dropout"))
    if findings.here.data:
        specials = [theirs.tokens[id_] for id_ in theirs.special_ids]
        typed = Limit(
            "text that spells a special token",
            "`tokenizers` gives it that token's ID, unless you set encode_special_tokens",
            lambda line: any(token in line for token in specials),
        )
        judge = Judge(theirs, other_cuts(path, SAVE_AGAIN), [typed])
        verify_imported(findings, path, "Hugging Face", imported, judge)
    else:
        for role, name in findings.roles(shared=True).items():
            side = findings.side(role, name, theirs.ids)
            findings.compare_tokens(side, str(path))
            findings.compare_cuts(side, Judge(theirs, other_cuts(path, USE_ITS_OWN)))
    return "a tokenizer.json"


def _frame(stock: Any, keyword: str = "text") -> tuple[list[int], list[int]]:
    """Return the IDs that a call puts before a source, or a `text_target`, and after it."""
    encoded = stock(**{keyword: _ANY_WORD}, return_special_tokens_mask=True)
    ids, added = encoded["input_ids"], encoded["special_tokens_mask"]
    start = added.index(0) if 0 in added else 0
    after = zip(ids[start:], added[start:], strict=True)
    return ids[:start], [id_ for id_, is_added in after if is_added]


def _compare_frame(findings: Findings, folder: Path, loaded: Opened) -> None:
    """Compare the special tokens and the language tag that a source gets."""
    there = before, after = _frame(loaded.native)
    if data := findings.here.data:
        tag = [tag_for(data.source.backend, data.tgt_lang)] if data.tgt_lang else None
        adds_tag = before[-1:] == tag
        why = f"{AUTO_TOKENIZER} does not know of tgt_lang."
        remedy = (
            "Open it with TranslationTokenizer.load, or start each source with the tag yourself."
        )
        findings.compare_tag(adds_tag, Cause(str(folder), why, remedy))

        here, there = AROUND[data.framing.source], (before[:-1] if adds_tag else before, after)
        # A JointBPETokenizer is only the vocabulary of a pair, whose framing is then the folder's.
        if not data.is_pair and (there == AROUND["bos_eos"] or kind_of(folder) is PathKind.OURS):
            here = there
        why = "it was saved with another source_eos, or by another class."
        remedy = _USE_THE_FILES if holds_a_model(folder) else SAVE_AGAIN
        cause = Cause(str(folder / TOKENIZER), why, remedy)
    elif is_stock(findings.here):
        here = _frame(findings.here.native)
        cause = Cause(str(folder), "it has another class, src_lang or post-processor.", USE_ITS_OWN)
    else:  # a subword model leaves the frame to its caller
        return
    if here == there:
        findings.checked.append("the special tokens around a source.")
    else:
        ours, theirs = (f"{start} before and {end} after it" for start, end in (here, there))
        findings.differ(f"a source gets the IDs {ours} here, and {theirs} there.", [cause])


def _check_labels(findings: Findings, folder: Path, source: Opened, target: Opened) -> None:
    """Check what a stock training script gets from `tokenizer(sources, text_target=targets)`."""
    remedy = "To train with it, open it with TranslationTokenizer.load."
    if refuses_stock(config_beside(folder / TOKENIZER)):
        findings.notes.append(f"{AUTO_TOKENIZER} refuses these separate vocabularies. {remedy}")
    elif target is not source:
        cause = "it cuts labels with the source's vocabulary, and never reads target/."
        what = f"{AUTO_TOKENIZER} gives other labels."
        findings.differ(what, [Cause(str(folder), cause, remedy)])
    elif not _frame(source.native, "text_target")[1]:
        cause = "a tokenizer.json frames labels as it frames sources, and these have no <eos>."
        what = f"the labels of {AUTO_TOKENIZER} lack <eos>, so a model would never learn to stop."
        findings.differ(what, [Cause(str(folder / TOKENIZER), cause, remedy)])
    else:
        findings.checked.append(f"that the labels of {AUTO_TOKENIZER} end in <eos>.")


def _check_model(findings: Findings, folder: Path, needs: Needs, remedy: str) -> None:
    """Hold the folder's model, if it has one, against a tokenizer. `remedy` mends a setting."""
    if model_type(folder) is None:
        if (folder / ADAPTER_CONFIG).is_file():
            findings.leave_out("the model", f"{folder} has only its adapters. Merge them first.")
        return
    facts = ModelFacts.in_folder(folder)
    found = problems(facts, needs)

    def cause_of(problem: Problem) -> Cause:
        path = folder / (problem.file or CONFIG)
        if problem.key:
            return Cause(place_in_json(path, problem.key), f"{problem.text}.", remedy)
        return Cause(str(path), f"{problem.text}.")

    in_settings = [cause_of(problem) for problem in found if problem.file]
    findings.differ("the model's settings do not fit the tokenizer.", in_settings)
    if not in_settings:
        findings.checked.append("the special IDs and sizes in the model's settings.")
    findings.record_rows(folder, [p.text for p in found if not p.file], any_known=bool(facts.rows))


def _has_tokenizer(folder: Path) -> bool:
    """Say whether a folder has the files from which `AutoTokenizer` loads."""
    return (folder / TOKENIZER).is_file() or kind_of(folder) in (PathKind.OURS, PathKind.CHECKPOINT)


def _owns(path: Path) -> bool:
    if not path.is_dir():
        return is_tokenizer_json(path)
    is_marians = (path / "source.spm").is_file()
    return (path / TOKENIZER).is_file() or (kind_of(path) is PathKind.CHECKPOINT and not is_marians)


def _is_model_folder(path: Path) -> bool:
    """Say whether a folder has a model or a tokenizer of `transformers`, and no conversion."""
    if not path.is_dir() or (path / CTRANSLATE2_WEIGHTS).is_file():
        return False
    return model_type(path) is not None or _has_tokenizer(path)


TOOLKIT = Toolkit(
    title="Hugging Face",
    file_kind="a tokenizer.json",
    owns=_owns,
    convert=convert,
    verify=verify,
    verifies=_is_model_folder,
)
