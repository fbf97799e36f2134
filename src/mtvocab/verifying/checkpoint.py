"""Checks a Hugging Face folder, whose judge is the tokenizer as `AutoTokenizer` loads it.

`compare_with_stock` holds any tokenizer against that. `check_checkpoint` holds the folder's own
files against it, since other programs read them as they stand. That finds what editing a pretrained
checkpoint by hand has broken.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from mtvocab._support.files import read_json
from mtvocab.core.backend import describe, merges_of
from mtvocab.core.folder import (
    REFUSAL_KEY,
    TARGET,
    TOKENIZER,
    TOKENIZER_CONFIG,
    parse_backend,
    refuses_stock,
)
from mtvocab.core.subwords import is_unigram
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.agreement import Limit, encoder
from mtvocab.formats.loading import load
from mtvocab.formats.paths import PathKind, config_beside, kind_of, stock_tokenizer
from mtvocab.formats.sentencepiece.writing import sentencepiece_limits
from mtvocab.formats.stock_folder import marian_pieces
from mtvocab.models.files import CONFIG, read_settings
from mtvocab.opening import Opened, language_codes, open_tokenizer
from mtvocab.specials import SPECIAL_ROLES
from mtvocab.verifying.findings import (
    USE_ITS_OWN,
    Cause,
    Findings,
    Judge,
    Side,
    as_encoder,
    place_in_json,
)

AUTO_TOKENIZER = "AutoTokenizer"
SAVE_AGAIN = "Save the tokenizer there again."

_SENTENCEPIECE_FILES = ("spiece.model", "sentencepiece.bpe.model", "tokenizer.model")
_FAIRSEQ_PAD_ID = 1
_START_FROM_PAD = ("t5", "mt5", "umt5", "marian")
_EDIT_INSTEAD = "Edit the original with `mtvocab extend` or `mtvocab shrink`."
_REMOVE_STALE = "Delete it: tokenizer.json is the one that transformers reads."

# Even an unedited checkpoint can differ from its class on such text, as SmolLM2 does on " ²".
_UNUSUAL_TEXT = Limit(
    "text with unusual signs or spaces",
    f"{AUTO_TOKENIZER} builds a pipeline of its own in place of that in {TOKENIZER}",
    lambda line: (
        line != " ".join(line.split()) or not all(c.isascii() or c.isalpha() for c in line)
    ),
)
_MARIANS_TAGS = Limit(
    "text with >> and <<, other than a tag before a sentence",
    "MarianTokenizer has rules of its own for those",
    lambda line: ">>" in line and "<<" in line,
)


def is_stock(tokenizer: Opened) -> bool:
    """Say whether a tokenizer is run by a stock class of `transformers`."""
    return tokenizer.source.library == "transformers"


def compare_with_stock(findings: Findings, folder: Path) -> dict[Role, Opened]:
    """Compare the tokens and the cuts of each side. Return the tokenizers that were loaded."""
    refused = refuses_stock(config_beside(folder / TOKENIZER))
    # Given a folder of ours, `open_tokenizer` would run our own code, so it is given the object.
    source = open_tokenizer(stock_tokenizer(folder, **{REFUSAL_KEY: "right"} if refused else {}))
    has_target = not source.separate_target and (folder / TARGET / TOKENIZER).is_file()
    target = open_tokenizer(stock_tokenizer(folder / TARGET)) if has_target else source
    loaded: dict[Role, Opened] = {"src": source, "tgt": target}
    for role, name in findings.roles(shared=not (has_target or source.separate_target)).items():
        _compare_side(findings, role, name, loaded[role])
    if kind_of(folder) is PathKind.OURS:
        try:
            load(folder)
        except MtvocabError as error:
            findings.notes.append(f"mtvocab's own classes would not open this folder. {error}")
    return loaded


def _compare_side(findings: Findings, role: Role, name: str, loaded: Opened) -> None:
    stock, theirs = loaded.native, replace(loaded.of(role), library=AUTO_TOKENIZER)
    folder, side = Path(stock.name_or_path), findings.side(role, name, theirs.ids)
    place = folder / TOKENIZER if (folder / TOKENIZER).is_file() else folder
    limits: list[Limit] = []
    causes: Iterable[Cause] = ()
    if side.vocabulary:
        tokens = side.ours
        if loaded.separate_target and kind_of(folder) is PathKind.OURS:
            tokens = marian_pieces(side.backend)
            limits = [*sentencepiece_limits(side.backend, fuses_unknowns=False), _MARIANS_TAGS]
        specials = [getattr(stock, key) or ours for key, ours in SPECIAL_ROLES.items()]
        side = replace(side, ours=[*specials, *tokens[len(specials) :]])
        causes = _causes_in_config(side, folder / TOKENIZER_CONFIG)
        if unset := [key for key in SPECIAL_ROLES if getattr(stock, key) is None]:
            findings.notes.append(f"{AUTO_TOKENIZER} finds no {', '.join(unset)} in {folder}.")
    findings.compare_tokens(side, str(place), causes)

    dropout = getattr(theirs.backend and theirs.backend.model, "dropout", None)
    if not check_no_dropout(findings, place, dropout):
        return
    doubt = ""
    if side.vocabulary and theirs.backend and not findings.differences:
        here, there = _cutting_rules(side.backend), _cutting_rules(theirs.backend)
        if other := [part for part in here if here[part] != there[part]]:
            doubt = f"{place} differs in its {' and '.join(other)}, which may show on some."

    def explain(line: str) -> Cause | None:
        typed = any(token in line for token in stock.all_special_tokens)
        if not (side.vocabulary and typed) or stock.split_special_tokens:
            return None
        cause = "a special token that is typed in a sentence gets its ID."
        return Cause(str(folder / TOKENIZER_CONFIG), cause, 'Write `"split_special_tokens": true`')

    cause = f"as a {type(stock).__name__}, it has other merges, or normalises otherwise."
    remedy = SAVE_AGAIN if side.vocabulary else USE_ITS_OWN
    judge = Judge(theirs, Cause(str(place), cause, remedy), limits)
    findings.compare_cuts(side, judge, doubt=doubt, explain=explain)


def check_no_dropout(findings: Findings, place: Path, dropout: float | None) -> bool:
    """Return whether a BPE model's dropout is off, and record it if not. Probes could miss it."""
    if dropout:
        cause = Cause(place_in_json(place, "dropout"), f"dropout is {dropout:g}.", "Write null.")
        findings.differ("text is cut at random there.", [cause])
    return not dropout


def _causes_in_config(side: Side, config: Path) -> Iterator[Cause]:
    """Yield the settings that name other special tokens, or that add tokens."""
    for id_, (key, ours) in enumerate(SPECIAL_ROLES.items()):
        if side.ours[id_] != ours and side.theirs.get(ours) == id_:
            cause = f"{key} is {quote(side.ours[id_])}."
            yield Cause(place_in_json(config, key), cause, f'Write `"{key}": "{ours}"`')
    for token in () if side.moved() else side.extra()[:1]:
        if (place := place_in_json(config, token)) != str(config):
            yield Cause(place, f"it adds {quote(token)}.", "Remove that, or extend the tokenizer.")


def _cutting_rules(backend: Tokenizer) -> dict[str, Any]:
    """Return all but the tokens that decides how text is cut. No probes can try all of it."""
    model = describe(backend.model)
    vocab = model.pop("vocab")
    model.pop("unk_token", None)  # which may be spelled otherwise
    added = backend.get_added_tokens_decoder().items()
    return {
        "normaliser": describe(backend.normalizer),
        "pre-tokenizer": describe(backend.pre_tokenizer),
        "merges or scores": (model, [row[1] for row in vocab] if isinstance(vocab, list) else []),
        "added tokens": {id_: repr(token) for id_, token in added if not token.special},
    }


def check_checkpoint(findings: Findings, folder: Path, loaded: Opened) -> None:
    """Check the files, the special tokens and the language codes of the tokenizer in `folder`."""
    before = len(findings.differences)
    _check_ids_are_distinct(findings, folder, loaded.source.ids)
    for path, written in _written_ids(folder):
        _check_ids_stay(findings, path, written, loaded)
    if loaded.source.backend and (folder / TOKENIZER).is_file():
        _check_for_stale_files(findings, folder, loaded)
        _compare_with_tokenizer_json(findings, folder / TOKENIZER, loaded)
    _check_languages(findings, folder, loaded.native)
    _check_frame(findings, folder, loaded)
    _check_prompts(findings, folder, loaded.native)
    _check_family_habits(findings, folder, loaded)
    if len(findings.differences) == before:
        findings.checked.append(
            f"that all {len(loaded.source.ids):,} tokens load under the IDs of the folder's files, "
            "with the special tokens and language codes."
        )


def _check_ids_are_distinct(findings: Findings, folder: Path, ids: Mapping[str, int]) -> None:
    first: dict[int, str] = {}
    if shared := [
        (token, id_) for token, id_ in ids.items() if first.setdefault(id_, token) != token
    ]:
        token, id_ = min(shared, key=lambda row: row[1])
        what = (
            f"{len(shared):,} IDs have two tokens: {id_} is {quote(first[id_])} and {quote(token)}."
        )
        cause = "tokens were put into the vocabulary under IDs that others have."
        findings.differ(what, [Cause(str(folder), cause, _EDIT_INSTEAD)])


def _written_ids(folder: Path) -> Iterator[tuple[Path, Mapping[str, Any]]]:
    """Yield each file that gives tokens their IDs, with those IDs."""
    spec = read_settings(folder / TOKENIZER)
    vocab = spec.get("model", {}).get("vocab", {})
    if isinstance(vocab, list):  # a unigram model's pieces, with their scores
        vocab = {piece: id_ for id_, (piece, _) in enumerate(vocab)}
    added = {token["content"]: token["id"] for token in spec.get("added_tokens", ())}
    yield folder / TOKENIZER, vocab | added
    rows = read_settings(folder / TOKENIZER_CONFIG).get("added_tokens_decoder", {})
    yield folder / TOKENIZER_CONFIG, {row["content"]: int(id_) for id_, row in rows.items()}
    for name in ("added_tokens.json", "vocab.json"):
        yield folder / name, read_settings(folder / name)


def _check_ids_stay(
    findings: Findings, path: Path, written: Mapping[str, Any], loaded: Opened
) -> None:
    ids = {**loaded.source.ids, **language_codes(loaded.native)}
    if moved := [token for token, id_ in written.items() if ids.get(token) != id_]:
        what = (
            f"{len(moved):,} tokens do not load under the IDs of {path.name}: {quote(moved[0])} is "
            f"{written[moved[0]]} there, and {ids.get(moved[0], 'absent')} in {AUTO_TOKENIZER}."
        )
        cause = "the vocabulary grew or shrank, and the IDs in this file did not follow."
        findings.differ(what, [Cause(str(path), cause, _EDIT_INSTEAD)])


def _check_for_stale_files(findings: Findings, folder: Path, loaded: Opened) -> None:
    """Look for the files of an older vocabulary, which `transformers` ignores and others load."""
    added = set(map(str, loaded.native.added_tokens_decoder.values()))

    def ordinary(tokenizer: Opened) -> list[str]:
        # Only the order counts: fairseq's models number the pieces from another start.
        tokens = filter(None, tokenizer.source.tokens)
        return [t for t in tokens if t not in added and not (t.startswith("<") and t.endswith(">"))]

    tokens = ordinary(loaded)
    stale = [
        name
        for name in _SENTENCEPIECE_FILES
        if (folder / name).is_file() and ordinary(open_tokenizer(folder / name)) != tokens
    ]
    if (listed := read_settings(folder / "vocab.json")) and not listed.keys() >= set(tokens):
        stale.append("vocab.json")
    if (merges := folder / "merges.txt").is_file():
        written = [line for line in read_lines(merges) if line and not line.startswith("#version")]
        if written != list(map(" ".join, merges_of(loaded.native.backend_tokenizer))):
            stale.append(merges.name)
    cause = "it is left from before an edit, and gives other IDs to whoever loads it."
    causes = [Cause(str(folder / name), cause, _REMOVE_STALE) for name in stale]
    findings.differ(f"the folder holds another vocabulary than that of {TOKENIZER}.", causes)


def _compare_with_tokenizer_json(findings: Findings, path: Path, loaded: Opened) -> None:
    """Compare the file, as `tokenizers` runs it, with what the tokenizer's class makes of it."""
    written, backend = parse_backend(read_json(path), path), loaded.native.backend_tokenizer
    written.no_padding()
    written.no_truncation()
    written.encode_special_tokens = backend.encode_special_tokens
    if _differ_only_by_rounding(written, backend):
        written.model = backend.model
    kind = type(loaded.native).__name__
    cause = Cause(
        str(path),
        f"{kind} builds its own pipeline, and ignores what this file says otherwise.",
        f'Undo the edit, or write `"tokenizer_class": "TokenizersBackend"` in {TOKENIZER_CONFIG}.',
    )
    in_file = replace(
        as_encoder("tokenizers", written.get_vocab(), encoder(written)), backend=written
    )
    judge = Judge(replace(loaded.source, library=AUTO_TOKENIZER), cause, [_UNUSUAL_TEXT])
    findings.compare_cuts(Side("joint", in_file, None, in_file.tokens, in_file.ids), judge)


def _differ_only_by_rounding(one: Tokenizer, other: Tokenizer) -> bool:
    """Say whether two unigram models are the same, but for the last digits of their scores.

    Python and `tokenizers` read those differently, which decides ties such as `00 0` and `0 00`.
    """
    if not (is_unigram(one) and is_unigram(other)):
        return False
    first, second = describe(one.model), describe(other.model)
    rows, other_rows = first.pop("vocab"), second.pop("vocab")
    if first != second or len(rows) != len(other_rows):
        return False
    pairs = zip(rows, other_rows, strict=True)
    return all(a[0] == b[0] and math.isclose(a[1], b[1]) for a, b in pairs)


def _check_languages(findings: Findings, folder: Path, stock: Any) -> None:
    """Check that the saved languages have tokens. NLLB's class takes `<unk>` for a missing one."""
    if not hasattr(stock, "src_lang"):
        return
    token_of = getattr(stock, "lang_code_to_token", {})  # M2M100's `de` is `__de__`
    for key in ("src_lang", "tgt_lang"):
        code = getattr(stock, key, None)
        if code and stock.convert_tokens_to_ids(token_of.get(code, code)) == stock.unk_token_id:
            place = place_in_json(folder / TOKENIZER_CONFIG, key)
            remedy = "Correct it, or add the code with `mtvocab extend --language-tags`."
            cause = Cause(place, f"{key} is {quote(code)}, which is no token.", remedy)
            findings.differ(f"a language is marked with {stock.unk_token}.", [cause])


def _check_frame(findings: Findings, folder: Path, loaded: Opened) -> None:
    """Check the post-processor, which holds the IDs of its tokens a second time."""
    if not loaded.source.backend:
        return
    frame, ids = loaded.source.backend.encode(""), loaded.source.ids
    for token, id_ in zip(frame.tokens, frame.ids, strict=True):
        if token in ids and ids[token] != id_:
            what = f"each sentence gets the ID {id_} for {quote(token)}, which is {ids[token]}."
            place = place_in_json(folder / TOKENIZER, "post_processor")
            findings.differ(
                what, [Cause(place, "it has the ID from before an edit.", _EDIT_INSTEAD)]
            )


def _check_prompts(findings: Findings, folder: Path, stock: Any) -> None:
    """Check that the vocabulary can still spell the model's task prefixes and chat template."""
    tasks = read_settings(folder / CONFIG).get("task_specific_params") or {}
    prompts = {f"the prefix of {name}": task.get("prefix") for name, task in tasks.items()}
    if isinstance(stock.chat_template, str):
        chat = [{"role": "user", "content": ""}]
        try:
            rendered = stock.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
            prompts["the chat template"] = rendered
        except Exception as error:  # a template can raise anything
            findings.leave_out("the chat template", f"it does not run ({quote(str(error))}).")
    for name, text in prompts.items():
        back = stock.decode(stock.encode(text or "", add_special_tokens=False))
        if lost := set((text or "").lower()).difference(back.lower(), " \n"):
            what = f"{name} loses the characters {quote(sorted(lost))} when it is encoded."
            cause = "the vocabulary was shrunk to a text that lacks them."
            findings.differ(what, [Cause(str(folder), cause, _EDIT_INSTEAD)])


def _check_family_habits(findings: Findings, folder: Path, loaded: Opened) -> None:
    """Point out IDs that agree with each other, but not with what the family was trained with."""
    config, pad = read_settings(folder / CONFIG), loaded.native.pad_token_id
    kind, trained_with = config.get("model_type"), "whether the model was trained with these IDs"
    if kind in _START_FROM_PAD and config.get("decoder_start_token_id", pad) != pad:
        why = f"a pretrained {kind} model starts decoding from <pad>, and this one does not."
        findings.leave_out(trained_with, why)
    if kind == "m2m_100" and pad != _FAIRSEQ_PAD_ID:
        why = f"its positions are counted from the ID of <pad>, which is {pad} and was 1."
        findings.leave_out(trained_with, why)
    if loaded.separate_target and pad != max(loaded.source.ids.values()):
        findings.notes.append(
            "<pad> is not the last token, so CTranslate2's own converter fails on this model. "
            "`mtvocab extend` keeps it last."
        )
