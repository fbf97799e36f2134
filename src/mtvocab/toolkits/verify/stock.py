"""Holding one of our tokenizers against a folder's, as the stock `AutoTokenizer` runs it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from mtvocab.core.backend import describe, tokens_of
from mtvocab.core.folder import REFUSAL_KEY, TARGET, TOKENIZER, TOKENIZER_CONFIG, refuses_stock
from mtvocab.core.vocabulary import Role
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.agreement import Encode, Limit
from mtvocab.formats.checkpoints import stock_tokenizer
from mtvocab.formats.loading import load
from mtvocab.formats.paths import PathKind, config_beside, kind_of
from mtvocab.formats.sentencepiece.limits import sentencepiece_limits
from mtvocab.formats.stock_folder import marian_pieces
from mtvocab.specials import SPECIAL_ROLES, SPECIAL_TOKENS
from mtvocab.toolkits.verify.findings import Cause, Cutter, Findings, place_in_json
from mtvocab.toolkits.verify.pretrained import AUTO_TOKENIZER, Pretrained
from mtvocab.toolkits.verify.sides import Side

SAVE_AGAIN = "Save the tokenizer there again."

_MARIANS_TAGS = Limit(
    "text with >> and <<, other than a tag before a sentence",
    "MarianTokenizer has rules of its own for those",
    lambda line: ">>" in line and "<<" in line,
)


def has_tokenizer(folder: Path) -> bool:
    """Say whether a folder has the files from which `AutoTokenizer` loads."""
    return (folder / TOKENIZER).is_file() or kind_of(folder) in (PathKind.OURS, PathKind.CHECKPOINT)


def compare_with_stock(findings: Findings, folder: Path) -> dict[Role, Pretrained]:
    """Compare the tokens and the cuts of each side. Return the tokenizers that were loaded."""
    refused = refuses_stock(config_beside(folder / TOKENIZER))
    source = Pretrained.of_stock(
        stock_tokenizer(folder, **{REFUSAL_KEY: "right"} if refused else {})
    )
    has_target = source.target is None and (folder / TARGET / TOKENIZER).is_file()
    target = Pretrained.open(folder / TARGET) if has_target else source
    loaded: dict[Role, Pretrained] = {"src": source, "tgt": target}
    for role, name in findings.roles(shared=not (has_target or source.target)).items():
        _compare_side(findings, role, name, loaded[role])
    if kind_of(folder) is PathKind.OURS:
        try:
            load(folder)
        except MtvocabError as error:
            findings.notes.append(f"mtvocab's own classes would not open this folder. {error}")
    return loaded


def _compare_side(findings: Findings, role: Role, name: str, loaded: Pretrained) -> None:
    folder, vocabulary = Path(loaded.stock.name_or_path), findings.data.of(role)
    ids, encode = loaded.target if role == "tgt" and loaded.target else loaded.source
    specials = [getattr(loaded.stock, key) or ours for key, ours in SPECIAL_ROLES.items()]
    is_our_marian = loaded.target is not None and kind_of(folder) is PathKind.OURS
    tokens = (marian_pieces if is_our_marian else tokens_of)(vocabulary.backend)
    tokens[: len(SPECIAL_TOKENS)] = specials
    side = Side(name, vocabulary, tokens, ids)
    place = folder / TOKENIZER if (folder / TOKENIZER).is_file() else folder
    findings.compare_tokens(side, str(place), _causes_in_config(side, folder / TOKENIZER_CONFIG))
    if unset := [key for key in SPECIAL_ROLES if getattr(loaded.stock, key) is None]:
        findings.notes.append(f"{AUTO_TOKENIZER} finds no {', '.join(unset)} in {folder}.")

    dropout = getattr(loaded.backend and loaded.backend.model, "dropout", None)
    if not check_no_dropout(findings, place, dropout):
        return
    cutter = _cutter(loaded, encode, place)
    if is_our_marian:
        limits = sentencepiece_limits(vocabulary.backend, fuses_unknowns=False)
        cutter = cutter._replace(limits=[*limits, _MARIANS_TAGS])
    if loaded.backend and not findings.differences:
        ours, theirs = _cutting_rules(vocabulary.backend), _cutting_rules(loaded.backend)
        if other := [part for part in ours if ours[part] != theirs[part]]:
            doubt = f"{place} differs in its {' and '.join(other)}, which may show on some."
            cutter = cutter._replace(doubt=doubt)
    findings.compare_cuts(side, cutter)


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


def _cutter(loaded: Pretrained, encode: Encode, place: Path) -> Cutter:
    stock = loaded.stock

    def explain(line: str) -> Cause:
        if not stock.split_special_tokens and any(t in line for t in stock.all_special_tokens):
            cause = "a special token that is typed in a sentence gets its ID."
            remedy = 'Write `"split_special_tokens": true`'
            return Cause(str(Path(stock.name_or_path) / TOKENIZER_CONFIG), cause, remedy)
        cause = f"as a {type(stock).__name__}, it has other merges, or normalises otherwise."
        return Cause(str(place), cause, SAVE_AGAIN)

    return Cutter(AUTO_TOKENIZER, encode, True, explain)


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
