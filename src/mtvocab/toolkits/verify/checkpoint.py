"""Holding a pretrained checkpoint against itself, to find what editing it by hand has broken.

The judge is the tokenizer as `AutoTokenizer` loads it. Each of the folder's files must agree with
that, since other programs read them as they stand.
"""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from mtvocab._support.files import read_json
from mtvocab.core.backend import describe, merges_of
from mtvocab.core.folder import TOKENIZER, TOKENIZER_CONFIG, parse_backend
from mtvocab.core.subwords import is_unigram
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import quote
from mtvocab.formats.agreement import Limit, encoder
from mtvocab.formats.probes import probes_for
from mtvocab.models.files import CONFIG, read_settings
from mtvocab.opening import language_codes
from mtvocab.toolkits.verify.findings import Cause, CheckLog, Cutter, place_in_json
from mtvocab.toolkits.verify.pretrained import AUTO_TOKENIZER, Pretrained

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


def check_checkpoint(log: CheckLog, folder: Path, loaded: Pretrained) -> None:
    """Check the files, the special tokens and the language codes of the tokenizer in `folder`."""
    before = len(log.differences)
    _check_ids_are_distinct(log, folder, loaded.source.ids)
    for path, written in _written_ids(folder):
        _check_ids_stay(log, path, written, loaded)
    if loaded.backend and (folder / TOKENIZER).is_file():
        _check_for_stale_files(log, folder, loaded)
        _compare_with_tokenizer_json(log, folder / TOKENIZER, loaded)
    _check_languages(log, folder, loaded.stock)
    _check_frame(log, folder, loaded)
    _check_prompts(log, folder, loaded.stock)
    _check_family_habits(log, folder, loaded)
    if len(log.differences) == before:
        log.checked.append(
            f"that all {len(loaded.source.ids):,} tokens load under the IDs of the folder's files, "
            "with the special tokens and language codes."
        )


def _check_ids_are_distinct(log: CheckLog, folder: Path, ids: Mapping[str, int]) -> None:
    first: dict[int, str] = {}
    if shared := [
        (token, id_) for token, id_ in ids.items() if first.setdefault(id_, token) != token
    ]:
        token, id_ = shared[0]
        what = (
            f"{len(shared):,} IDs have two tokens: {id_} is {quote(first[id_])} and {quote(token)}."
        )
        cause = "tokens were put into the vocabulary under IDs that others have."
        log.differ(what, [Cause(str(folder), cause, _EDIT_INSTEAD)])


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
    log: CheckLog, path: Path, written: Mapping[str, Any], loaded: Pretrained
) -> None:
    ids = dict(loaded.source.ids) | language_codes(loaded.stock)
    if moved := [token for token, id_ in written.items() if ids.get(token) != id_]:
        what = (
            f"{len(moved):,} tokens do not load under the IDs of {path.name}: {quote(moved[0])} is "
            f"{written[moved[0]]} there, and {ids.get(moved[0], 'absent')} in {AUTO_TOKENIZER}."
        )
        cause = "the vocabulary grew or shrank, and the IDs in this file did not follow."
        log.differ(what, [Cause(str(path), cause, _EDIT_INSTEAD)])


def _check_for_stale_files(log: CheckLog, folder: Path, loaded: Pretrained) -> None:
    """Look for the files of an older vocabulary, which `transformers` ignores and others load."""
    added = set(map(str, loaded.stock.added_tokens_decoder.values()))

    def ordinary(ids: Mapping[str, int]) -> list[str]:
        # Only the order counts: fairseq's models number the pieces from another start.
        return [t for t in ids if t not in added and not (t.startswith("<") and t.endswith(">"))]

    tokens = ordinary(loaded.source.ids)
    stale = [
        name
        for name in _SENTENCEPIECE_FILES
        if (folder / name).is_file()
        and ordinary(Pretrained.open(folder / name).source.ids) != tokens
    ]
    if (listed := read_settings(folder / "vocab.json")) and not listed.keys() >= set(tokens):
        stale.append("vocab.json")
    if (merges := folder / "merges.txt").is_file():
        written = [line for line in read_lines(merges) if line and not line.startswith("#version")]
        if written != list(map(" ".join, merges_of(loaded.backend))):
            stale.append(merges.name)
    cause = "it is left from before an edit, and gives other IDs to whoever loads it."
    causes = [Cause(str(folder / name), cause, _REMOVE_STALE) for name in stale]
    log.differ(f"the folder holds another vocabulary than that of {TOKENIZER}.", causes)


def _compare_with_tokenizer_json(log: CheckLog, path: Path, loaded: Pretrained) -> None:
    """Compare the file, as `tokenizers` runs it, with what the tokenizer's class makes of it."""
    written: Tokenizer = parse_backend(read_json(path), path)
    written.no_padding()
    written.no_truncation()
    written.encode_special_tokens = loaded.backend.encode_special_tokens
    if _differ_only_by_rounding(written, loaded.backend):
        written.model = loaded.backend.model
    kind = type(loaded.stock).__name__
    cause = Cause(
        str(path),
        f"{kind} builds its own pipeline, and ignores what this file says otherwise.",
        f'Undo the edit, or write `"tokenizer_class": "TokenizersBackend"` in {TOKENIZER_CONFIG}.',
    )
    cutter = Cutter(AUTO_TOKENIZER, loaded.source.encode, True, cause.for_any_line, [_UNUSUAL_TEXT])
    cutter = cutter._replace(probes=probes_for(written))
    log.compare_lines("joint", encoder(written), cutter, loaded.source.ids)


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


def _check_languages(log: CheckLog, folder: Path, stock: Any) -> None:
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
            log.differ(f"a language is marked with {stock.unk_token}.", [cause])


def _check_frame(log: CheckLog, folder: Path, loaded: Pretrained) -> None:
    """Check the post-processor, which holds the IDs of its tokens a second time."""
    if not loaded.backend:
        return
    frame, ids = loaded.backend.encode(""), loaded.source.ids
    for token, id_ in zip(frame.tokens, frame.ids, strict=True):
        if token in ids and ids[token] != id_:
            what = f"each sentence gets the ID {id_} for {quote(token)}, which is {ids[token]}."
            place = place_in_json(folder / TOKENIZER, "post_processor")
            log.differ(what, [Cause(place, "it has the ID from before an edit.", _EDIT_INSTEAD)])


def _check_prompts(log: CheckLog, folder: Path, stock: Any) -> None:
    """Check that the vocabulary can still spell the model's task prefixes and chat template."""
    tasks = read_settings(folder / CONFIG).get("task_specific_params") or {}
    prompts = {f"the prefix of {name}": task.get("prefix") for name, task in tasks.items()}
    if isinstance(stock.chat_template, str):
        chat = [{"role": "user", "content": ""}]
        try:
            rendered = stock.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
            prompts["the chat template"] = rendered
        except Exception as error:  # a template can raise anything
            log.leave_out("the chat template", f"it does not run ({quote(str(error))}).")
    for name, text in prompts.items():
        back = stock.decode(stock.encode(text or "", add_special_tokens=False))
        if lost := set((text or "").lower()).difference(back.lower(), " \n"):
            what = f"{name} loses the characters {quote(sorted(lost))} when it is encoded."
            cause = "the vocabulary was shrunk to a text that lacks them."
            log.differ(what, [Cause(str(folder), cause, _EDIT_INSTEAD)])


def _check_family_habits(log: CheckLog, folder: Path, loaded: Pretrained) -> None:
    """Point out IDs that agree with each other, but not with what the family was trained with."""
    config, pad = read_settings(folder / CONFIG), loaded.stock.pad_token_id
    kind, trained_with = config.get("model_type"), "whether the model was trained with these IDs"
    if kind in _START_FROM_PAD and config.get("decoder_start_token_id", pad) != pad:
        why = f"a pretrained {kind} model starts decoding from <pad>, and this one does not."
        log.leave_out(trained_with, why)
    if kind == "m2m_100" and pad != _FAIRSEQ_PAD_ID:
        why = f"its positions are counted from the ID of <pad>, which is {pad} and was 1."
        log.leave_out(trained_with, why)
    if loaded.target and pad != max(loaded.source.ids.values()):
        log.notes.append(
            "<pad> is not the last token, so CTranslate2's own converter fails on this model. "
            "`mtvocab extend` keeps it last."
        )
