"""Checks what EOLE puts around a sentence: the decoder's start, prefixes, suffixes and tags."""

import itertools

from mtvocab.core.backend import tags_of
from mtvocab.core.pipeline import tag_for
from mtvocab.core.vocabulary import Role
from mtvocab.errors import quote, worded
from mtvocab.specials import BOS_ID, EOS_ID, SPECIAL_TOKENS
from mtvocab.toolkits.eole.causes import to_write, unlisted_token
from mtvocab.toolkits.eole.config import Config
from mtvocab.toolkits.eole.cutting import first_words
from mtvocab.toolkits.eole.pipelines import AFFIXES, Affix, Pipeline, all_pipelines
from mtvocab.toolkits.eole.transforms import Addition
from mtvocab.toolkits.verify.findings import Cause, Findings, framing_notes
from mtvocab.toolkits.verify.sides import Side

_TRANSLATION_MODELS = (None, "custom", "transformer", "rnn", "cnn")  # values of `architecture`


def check_source_frame(findings: Findings, config: Config, side: Side) -> None:
    """Compare how a source starts and ends, in training and in prediction."""
    pipelines, eos = all_pipelines(config), side.ours[EOS_ID]
    _check_affixes(findings, config, "src", side)
    cause = "`eole predict` cannot end a source with a token."
    if config.checkpoint:
        remedy = worded(
            command="For this model, `mtvocab import` its folder, or train the same tokenizer "
            "with --no-source-eos.",
            python="For this model, load the tokenizer with source_eos=False, or import it.",
        )
        findings.compare_source_end(False, Cause(str(config.path), cause, remedy))
    else:
        findings.notes += framing_notes(findings.data, "EOLE", adds_eos=False)
    suffixes = [pipeline.affix("suffix", "src") for pipeline in pipelines if pipeline.corpus]
    findings.differ(
        f"a source ends with {quote(eos)} in training, but not in prediction.",
        [
            Cause(config.place(*suffix.key), cause, to_write("src_suffix", ""))
            for suffix in suffixes
            if suffix.tokens[-1:] == [eos]
        ],
    )
    if language := findings.data.tgt_lang:
        tag = side.ours[tag_for(side.vocabulary.backend, language)]
        untagged = [pipeline for pipeline in pipelines if not _adds_tag(pipeline, tag, side)]
        for pipeline in untagged or pipelines[:1]:
            missing = _missing_tag(pipeline, tag)
            if untagged and not config.checkpoint:  # the model is yet to learn its framing
                findings.notes.append(f"{missing.place}: {missing.cause} {missing.remedy}")
            else:
                findings.compare_tag(not untagged, missing)

    model = config.keys.model
    if isinstance(model, dict) and model.get("architecture") not in _TRANSLATION_MODELS:
        why = f"the architecture {quote(model['architecture'])} is no encoder with a decoder."
        findings.leave_out("what EOLE puts around a sentence", why)


def check_target_frame(findings: Findings, config: Config, side: Side) -> None:
    """Compare how a target starts. EOLE always ends it with its `eos_token`."""
    _check_affixes(findings, config, "tgt", side)
    start, bos = config.keys.decoder_start_token, side.ours[BOS_ID]
    if start != bos:
        cause = f"decoder_start_token is {quote(start)}."
        remedy = to_write("decoder_start_token", bos)
        what = f"the target does not start with {quote(bos)}."
        findings.differ(what, [Cause(config.place("decoder_start_token"), cause, remedy)])


def _check_affixes(findings: Findings, config: Config, role: Role, side: Side) -> None:
    """Report each prefix or suffix of `role` that the tokenizer would not add."""
    sentence = "source" if role == "src" else "target"
    specials = set(side.ours[: len(SPECIAL_TOKENS)])
    for pipeline, transform in itertools.product(all_pipelines(config), AFFIXES):
        affix = pipeline.affix(transform, role)
        name, adds = affix.key[-1], f"adds {quote(affix.tokens)}"
        if not affix.tokens or _tokenizer_adds_it(findings, pipeline, affix, side):
            continue
        if unknown := [token for token in affix.tokens if token not in side.theirs]:
            lacking = Addition(unknown[0], transform, affix.key, affix.text or "")
            cause = unlisted_token(config, lacking, side, "reads it as <unk>")
            findings.differ(f"a token around the {sentence} is unknown.", [cause])
        elif specials.intersection(affix.tokens):
            cause = Cause(config.place(*affix.key), f"{name} {adds}.", to_write(name, ""))
            findings.differ(f"a {sentence} has a special token there that it lacks here.", [cause])
        else:
            why = f"it {adds}, which the tokenizer does not add by itself."
            findings.leave_out(f"the {name} of {pipeline.name}", why)


def _tokenizer_adds_it(findings: Findings, pipeline: Pipeline, affix: Affix, side: Side) -> bool:
    """Return whether an affix is a language tag before a source, or a sentence's own start or end.

    EOLE gives a target no second start or end. The end of a source has a check of its own.
    """
    name, tokens = affix.key[-1], affix.tokens
    if name != "src_prefix":
        return tokens == [side.ours[BOS_ID if name == "tgt_prefix" else EOS_ID]]
    # A corpus has its target language, as a call has its `tgt_lang`. Prediction has a saved one.
    has_language = pipeline.corpus is not None or findings.data.tgt_lang is not None
    return has_language and len(tokens) == 1 and tokens[0] in _tags(side).values()


def _adds_tag(pipeline: Pipeline, tag: str, side: Side) -> bool:
    """Return whether sources start with `tag` in prediction, or with any tag in a corpus."""
    start = pipeline.affix("prefix", "src").tokens[:1]
    if pipeline.corpus is None:
        return start == [tag]
    tags = _tags(side)
    start = start or first_words(pipeline, "src")[:1]
    return not {*tags, *tags.values()}.isdisjoint(start)


def _missing_tag(pipeline: Pipeline, tag: str) -> Cause:
    section = "transforms_configs.prefix" if pipeline.corpus is None else f"data.{pipeline.corpus}"
    return Cause(
        pipeline.config.place(*pipeline.key),
        f"no prefix puts {quote(tag)} before the sources of {pipeline.name}.",
        f"{to_write('src_prefix', tag)} under {section}, and list the transform `prefix`.",
    )


def _tags(side: Side) -> dict[str, str]:
    """Return each of our language tags, as it is typed, with EOLE's token for it."""
    return {tag: side.ours[id_] for id_, tag in tags_of(side.vocabulary.backend).items()}
