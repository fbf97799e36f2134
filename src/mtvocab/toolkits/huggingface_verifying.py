"""Verifying a Hugging Face folder: its tokenizer as `AutoTokenizer` runs it, and its model."""

from pathlib import Path

from mtvocab._support.files import read_json
from mtvocab._support.output import holds_a_model
from mtvocab.core.folder import TOKENIZER, parse_backend, refuses_stock
from mtvocab.core.pipeline import tag_for
from mtvocab.core.standard import AROUND
from mtvocab.formats.agreement import Limit, encoder
from mtvocab.formats.paths import PathKind, config_beside, kind_of
from mtvocab.models.files import ADAPTER_CONFIG, CONFIG, model_type
from mtvocab.models.fit import ModelFacts, Needs, Problem, problems
from mtvocab.toolkits.ctranslate2.files import WEIGHTS as CTRANSLATE2_WEIGHTS
from mtvocab.toolkits.huggingface import HuggingFaceImporter
from mtvocab.toolkits.interface import Verifier
from mtvocab.toolkits.verify.checkpoint import check_checkpoint
from mtvocab.toolkits.verify.findings import Cause, CheckLog, Cutter, Findings, place_in_json
from mtvocab.toolkits.verify.imported import verify_imported
from mtvocab.toolkits.verify.pretrained import (
    AUTO_TOKENIZER,
    Pretrained,
    compare_frames,
    compare_pretrained,
)
from mtvocab.toolkits.verify.stock import (
    SAVE_AGAIN,
    check_no_dropout,
    compare_with_stock,
    has_tokenizer,
)

_KIND = "a Hugging Face folder"
_USE_THE_FILES = "These files say what the model learned: open them with TranslationTokenizer.load."


class HuggingFaceVerifier(Verifier):
    """Verifies a folder that `from_pretrained` opens, or a tokenizer's JSON file."""

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if not path.is_dir() or (path / CTRANSLATE2_WEIGHTS).is_file():
            return False
        return model_type(path) is not None or has_tokenizer(path)

    def check(self, findings: Findings, path: Path) -> str:
        if not path.is_dir():
            return _check_file(findings, path)
        if has_tokenizer(path):
            loaded = compare_with_stock(findings, path)
            _compare_frame(findings, path, loaded["src"])
            _check_labels(findings, path, loaded["src"], loaded["tgt"])
        else:
            _leave_out_tokens(findings, path)
        remedy = "Build the model's config with **pair.model_config()."
        _check_model(findings, path, Needs.of(findings.data), remedy)
        return _KIND

    def check_pretrained(self, log: CheckLog, pretrained: Pretrained, path: Path) -> str:
        if not path.is_dir():
            return super().check_pretrained(log, pretrained, path)
        stock = pretrained.stock
        if has_tokenizer(path):
            loaded = pretrained
            if pretrained.path is None or pretrained.path.resolve() != path.resolve():
                loaded = Pretrained.open(path)
                compare_pretrained(log, pretrained, loaded, path)
            check_checkpoint(log, path, loaded)
            stock = loaded.stock if stock is None else stock
        else:
            _leave_out_tokens(log, path)
        if stock is not None:
            remedy = "Write the ID that the tokenizer has for that token."
            _check_model(log, path, Needs.of_stock(stock), remedy)
        return _KIND


def _check_file(findings: Findings, path: Path) -> str:
    """Verify a tokenizer's JSON file. `tokenizers` itself runs one that is in its format."""
    convert = HuggingFaceImporter(approximate=True).convert
    if kind_of(path) is PathKind.PLAIN_JSON:
        return verify_imported(findings, path, "the pure-Python tokenizer", convert)
    spec = read_json(path)
    backend = parse_backend(spec, path)
    backend.no_padding()
    backend.no_truncation()
    specials = [t.content for t in backend.get_added_tokens_decoder().values() if t.special]
    typed = Limit(
        "text that spells a special token",
        "`tokenizers` gives it that token's ID, unless you set encode_special_tokens",
        lambda line: any(token in line for token in specials),
    )
    cause = Cause(str(path), "it has other merges, or normalises otherwise.", SAVE_AGAIN)
    cutter = Cutter("tokenizers", encoder(backend), True, cause.for_any_line, [typed])
    check_no_dropout(findings, path, spec["model"].get("dropout"))
    verify_imported(findings, path, "Hugging Face", convert, cutter)
    return "a tokenizer.json"


def _leave_out_tokens(log: CheckLog, folder: Path) -> None:
    why = f"{folder} has no {TOKENIZER}. If it has another vocabulary file, verify that."
    log.leave_out("which token each row stands for", why)


def _compare_frame(findings: Findings, folder: Path, source: Pretrained) -> None:
    """Compare the special tokens and the language tag that a source gets."""
    data, (before, after) = findings.data, source.frame()
    tag = [tag_for(data.source.backend, data.tgt_lang)] if data.tgt_lang else None
    adds_tag = before[-1:] == tag
    there = (before[:-1] if adds_tag else before, after)
    here = AROUND[data.framing.source]
    # A JointBPETokenizer is only the vocabulary of a pair, whose framing is then the folder's.
    if not data.is_pair and (there == AROUND["bos_eos"] or kind_of(folder) is PathKind.OURS):
        here = there
    cause = "it was saved with another source_eos, or by another class."
    remedy = _USE_THE_FILES if holds_a_model(folder) else SAVE_AGAIN
    compare_frames(findings, here, there, Cause(str(folder / TOKENIZER), cause, remedy))
    cause = f"{AUTO_TOKENIZER} does not know of tgt_lang."
    remedy = "Open it with TranslationTokenizer.load, or start each source with the tag yourself."
    findings.compare_tag(adds_tag, Cause(str(folder), cause, remedy))


def _check_labels(findings: Findings, folder: Path, source: Pretrained, target: Pretrained) -> None:
    """Check what a stock training script gets from `tokenizer(sources, text_target=targets)`."""
    remedy = "To train with it, open it with TranslationTokenizer.load."
    if refuses_stock(config_beside(folder / TOKENIZER)):
        findings.notes.append(f"{AUTO_TOKENIZER} refuses these separate vocabularies. {remedy}")
    elif target is not source:
        cause = "it cuts labels with the source's vocabulary, and never reads target/."
        what = f"{AUTO_TOKENIZER} gives other labels."
        findings.differ(what, [Cause(str(folder), cause, remedy)])
    elif not source.frame("text_target")[1]:
        cause = "a tokenizer.json frames labels as it frames sources, and these have no <eos>."
        what = f"the labels of {AUTO_TOKENIZER} lack <eos>, so a model would never learn to stop."
        findings.differ(what, [Cause(str(folder / TOKENIZER), cause, remedy)])
    else:
        findings.checked.append(f"that the labels of {AUTO_TOKENIZER} end in <eos>.")


def _check_model(log: CheckLog, folder: Path, needs: Needs, remedy: str) -> None:
    """Hold the folder's model, if it has one, against a tokenizer. `remedy` mends a setting."""
    if model_type(folder) is None:
        if (folder / ADAPTER_CONFIG).is_file():
            log.leave_out("the model", f"{folder} has only its adapters. Merge them first.")
        return
    facts = ModelFacts.in_folder(folder)
    found = problems(facts, needs)

    def cause_of(problem: Problem) -> Cause:
        path = folder / (problem.file or CONFIG)
        if problem.key:
            return Cause(place_in_json(path, problem.key), f"{problem.text}.", remedy)
        return Cause(str(path), f"{problem.text}.")

    in_settings = [cause_of(problem) for problem in found if problem.file]
    log.differ("the model's settings do not fit the tokenizer.", in_settings)
    if not in_settings:
        log.checked.append("the special IDs and sizes in the model's settings.")
    log.record_rows(folder, [p for p in found if not p.file], any_known=bool(facts.rows))
