"""Checks whether EOLE cuts text into our tokens.

SentencePiece, and subword-nmt where it is installed, do the cutting themselves. The little that
EOLE does around them is repeated here.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokenizers import models

from mtvocab._support.files import read_bytes
from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.agreement import Cut, Limit, looking_up, word_of
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sentencepiece.writing import sentencepiece_limits
from mtvocab.opening import Encoder
from mtvocab.specials import ASCII_WHITESPACE, SPECIAL_TOKENS, UNK_ID
from mtvocab.toolkits.codes import Codes
from mtvocab.toolkits.eole.config import Config, to_write
from mtvocab.toolkits.eole.transforms import (
    HARD_EOS,
    NEWLINE,
    TOKENIZERS,
    VALIDATION,
    CuttingStep,
    Pipeline,
    corpus_pipelines,
    cutting_steps,
    prediction_pipeline,
)
from mtvocab.toolkits.sentencepiece import compare_with_model
from mtvocab.verifying.findings import (
    Cause,
    Findings,
    Judge,
    Side,
    as_encoder,
    changed_since_export,
)

_SAMPLE_LINES = 200
_PIECES_SHARE = 0.9  # of the words of a corpus that was cut beforehand; raw text has far fewer
_HARD_EOS_IN_TEXT = Limit(
    f"text that holds {HARD_EOS!r}",
    "EOLE takes it for a token of its own",
    lambda line: HARD_EOS in line,
)
_NEWLINE_IN_TEXT = Limit(
    f"text that holds {NEWLINE!r}", "EOLE reads it as a line feed", lambda line: NEWLINE in line
)


def check_cutting(findings: Findings, config: Config, roles: Sequence[Role], side: Side) -> None:
    """Compare how the text of `roles`, which share the vocabulary of `side`, is cut."""
    used = dict.fromkeys(step for role in roles for step in cutting_steps(config, role))
    for step in used:
        if step.obstacle or step.transform == "onmt_tokenize":
            reason = step.obstacle or "onmt_tokenize needs pyonmttok"
            findings.leave_out("how text is cut", f"{reason}.")
        elif step.model and step.transform == "sentencepiece":
            _check_sentencepiece(findings, config, step, step.model, side)
        elif step.model:
            findings.compare_cuts(side, _subword_nmt(config, step, step.model, side))
        elif _has_whole_words(side):
            findings.compare_cuts(side, _at_spaces(config, side))
    for role in roles:
        _check_sampling(findings, config, role, side)
    if not _has_whole_words(side):
        _check_uncut_text(findings, config, roles[0], side)


def _check_sentencepiece(
    findings: Findings, config: Config, step: CuttingStep, model: Path, side: Side
) -> None:
    opened = SentencePieceModel.open(model)
    replaces = config.options("sentencepiece")["replace_newline_sentinel"]

    def cut(texts: list[str]) -> list[list[str]]:
        return opened.cut([text.replace(NEWLINE, "\n") for text in texts] if replaces else texts)

    def explain(line: str) -> Cause | None:
        if replaces and NEWLINE in line:
            place = config.place("transforms_configs", "sentencepiece", "replace_newline_sentinel")
            remedy = to_write("replace_newline_sentinel", False)
            return Cause(place, f"EOLE reads {NEWLINE} as a line feed.", remedy)
        return None

    limits = [_HARD_EOS_IN_TEXT, *sentencepiece_limits(side.backend, fuses_unknowns=False)]
    if not any(NEWLINE in token for token in side.ours):
        limits.append(_NEWLINE_IN_TEXT)
    theirs = _as_eole_encodes(opened.owner, cut, side)
    judge = Judge(theirs, _other_model(config, step, model), limits)
    compare_with_model(findings, side, opened, judge, explain)


def _subword_nmt(config: Config, step: CuttingStep, model: Path, side: Side) -> Judge:
    codes = Codes(model)
    if codes.owner != "subword-nmt":
        raise MtvocabError(
            f"{config.place(*step.key)}: {model} holds codes of {codes.owner}, which EOLE's "
            "transform bpe cannot read. Name codes of subword-nmt."
        )
    theirs = _as_eole_encodes(codes.owner, codes.cut, side)
    limits = [_HARD_EOS_IN_TEXT, *codes.limits]
    return Judge(theirs, _other_model(config, step, model), limits, codes.runs_itself)


def _at_spaces(config: Config, side: Side) -> Judge:
    """Return what EOLE does without a tokenizing transform: it looks up what spaces separate."""
    specials = set(side.ours[: len(SPECIAL_TOKENS)])

    def words(line: str) -> list[str]:
        return line.strip(ASCII_WHITESPACE).split(" ")

    limits = [
        Limit(
            "text with two spaces in a row, or with no word",
            "EOLE finds an empty word there, which is unknown",
            lambda line: "" in words(line),
        ),
        Limit(
            "a special token typed as a word",
            "EOLE gives it the special's ID",
            lambda line: not specials.isdisjoint(words(line)),
        ),
    ]
    cause = Cause(config.place("transforms"), "EOLE parts words at plain spaces, and nowhere else.")
    theirs = _looking_up("EOLE", functools.partial(map, words), side)
    return Judge(theirs, cause, limits, own_code=False)


def _as_eole_encodes(program: str, cut: Cut, side: Side) -> Encoder:
    """Return the way from lines to IDs of a tokenizing transform whose subword model does `cut`."""

    def pieces(lines: list[str]) -> Iterator[list[str]]:
        split = [line.strip(ASCII_WHITESPACE).split(HARD_EOS) for line in lines]
        cuts = iter(cut([" a", *itertools.chain.from_iterable(split)]))
        space = next(cuts)[0][:-1]  # EOLE's way to get the token for a space
        for parts in split:
            found = []
            for part in parts:
                found += [*next(cuts), *([space] if part.endswith(" ") else []), HARD_EOS]
            yield found[:-1]

    return _looking_up(program, pieces, side)


def _looking_up(program: str, cut: Cut, side: Side) -> Encoder:
    unknown = side.theirs.get(side.ours[UNK_ID], UNK_ID)
    return as_encoder(program, side.theirs, looking_up(cut, side.theirs, unknown))


def _other_model(config: Config, step: CuttingStep, model: Path) -> Cause:
    cause = f"{model} has other merges, or normalises otherwise."
    remedy = "Name the model that was exported with this vocabulary, or export again."
    return next(changed_since_export(model), Cause(config.place(*step.key), cause, remedy))


def _has_whole_words(side: Side) -> bool:
    return isinstance(side.backend.model, models.WordLevel)


def _check_sampling(findings: Findings, config: Config, role: Role, side: Side) -> None:
    """Check that the pieces which training samples for `role` are in the vocabulary."""
    trained_on = [each for each in corpus_pipelines(config) if each.corpus != VALIDATION]
    for step in cutting_steps(config, role):
        name = step.transform or ""
        options, alpha = config.options(name), f"{role}_subword_alpha"
        turned_off = name == "sentencepiece" and options[f"{role}_subword_nbest"] in (0, 1)
        unused = trained_on and not any(name in each.transforms for each in trained_on)
        if turned_off or unused or not (options[alpha] or name == "sentencepiece"):
            continue
        lacking = []
        if name == "sentencepiece" and step.model and options[alpha]:
            lacking = _unlisted_samples(step.model, side)
        if not lacking or side.missing():
            findings.leave_out(f"the pieces that {name} samples in training", "they are random.")
            continue
        findings.differ(
            f"sampling gives pieces that the vocabulary lacks, such as {quote(lacking[:3])}.",
            [
                Cause(
                    config.place("transforms_configs", name, alpha),
                    "EOLE trains on <unk> in their place.",
                    f"{to_write(alpha, 0)}, or train a tokenizer with the prefix word marker.",
                )
            ],
        )


def _unlisted_samples(model: Path, side: Side) -> list[str]:
    """Return the pieces without an ID into which our tokens fall when no merge is applied.

    With the suffix marker, the marker itself comes off a word's last character.
    """
    processor = SentencePieceModel.open(model).processor
    words = list(map(word_of, side.ours[len(SPECIAL_TOKENS) :]))
    whole = processor.encode(words, out_type=str)
    known = [w for w, row in zip(words, whole, strict=True) if side.theirs.keys() >= set(row)]
    rows = processor.encode(known, out_type=str, enable_sampling=True, alpha=1.0, nbest_size=-1)
    return list(dict.fromkeys(p for row in rows for p in row if p not in side.theirs))


def _check_uncut_text(findings: Findings, config: Config, role: Role, side: Side) -> None:
    """Check the pipelines without a tokenizing transform, whose text has to come in pieces."""
    corpora, prediction = corpus_pipelines(config), prediction_pipeline(config)
    for pipeline in (each for each in corpora if not each.tokenizes):
        words = first_words(pipeline, role)
        if sum(word in side.theirs for word in words) >= _PIECES_SHARE * len(words):
            findings.leave_out(f"how {pipeline.corpus} was cut", "it has no tokenizing transform.")
            continue
        cause = "no transform cuts its text, so EOLE looks up whole words."
        remedy = to_write("transforms", ["sentencepiece", *pipeline.transforms])
        what = f"the text of {pipeline.corpus}, which starts with {quote(words[:3])}."
        findings.differ(what, [Cause(config.place(*pipeline.key), cause, remedy)])
    if prediction.tokenizes:
        return
    if cutting := next((each for each in corpora if each.tokenizes), None):
        cause = "`eole predict` takes its transforms from here, and none of them cuts text."
        tokenizers = [name for name in cutting.transforms if name in TOKENIZERS]
        remedy = to_write("transforms", [*tokenizers, *prediction.transforms])
        what = "in prediction, EOLE looks up whole words, and finds few."
        findings.differ(what, [Cause(config.place(*prediction.key), cause, remedy)])
    else:
        findings.leave_out("how text is cut", "the config has no tokenizing transform.")


def first_words(pipeline: Pipeline, role: Role) -> list[str]:
    """Return the words of a corpus's first lines; none if it is elsewhere, such as on the Hub."""
    config = pipeline.config
    name = getattr(config.corpora[str(pipeline.corpus)], f"path_{role}")
    try:
        lines = list(itertools.islice(read_lines(config.locate(name or "")), _SAMPLE_LINES))
    except MtvocabError:
        return []
    return [word for line in lines for word in line.split(" ") if word]


def check_saved_models(findings: Findings, config: Config) -> None:
    """Check that the subword models survive being copied, by name, into the model's folder."""
    for transform in () if config.trained else prediction_pipeline(config).transforms:
        keys = [f"{role}_subword_model" for role in ROLES]
        source, target = (config.locate(config.options(transform)[key] or "") for key in keys)
        collide = source.name == target.name and source.is_file() and target.is_file()
        if collide and read_bytes(source) != read_bytes(target):
            cause = f"both sides' files are named {source.name}, so EOLE saves only the target's."
            place = config.place("transforms_configs", transform, keys[1])
            what = "in prediction, the source is cut by the target's subword model."
            findings.differ(what, [Cause(place, cause, "Rename one of them.")])
