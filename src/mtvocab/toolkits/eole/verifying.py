"""Checks whether EOLE, under a config or in a trained model, gives our IDs. It needs no EOLE.

A config is followed through training and on into `eole predict`, with the model that it trains.
The checks come in this order: the numbering, with the lines that move IDs; what is put around a
sentence; and the mistakes at which EOLE would stop, often obscurely.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mtvocab.core.backend import tags_of
from mtvocab.core.pipeline import tag_for
from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.errors import quote, worded
from mtvocab.specials import (
    BOS_ID,
    EOS_ID,
    SPECIAL_ROLES,
    SPECIAL_TOKENS,
    UNK_ID,
    UNK_TOKEN,
    WORD_START,
)
from mtvocab.toolkits.eole.config import Config, is_config, read_eole_config, to_write
from mtvocab.toolkits.eole.cutting import check_cutting, check_saved_models, first_words
from mtvocab.toolkits.eole.importing import EoleImportOptions, convert
from mtvocab.toolkits.eole.transforms import (
    AFFIXES,
    AUGMENTING,
    DROP_SENTENCES,
    FILTERS,
    NEWLINE,
    REWRITING,
    TOKENIZERS,
    Addition,
    Affix,
    Numbering,
    Pipeline,
    additions,
    all_pipelines,
    corpus_pipelines,
    is_joint,
    named_transforms,
    numbering,
    prediction_pipeline,
)
from mtvocab.toolkits.eole.vocab_file import BYTE_ORDER_MARK, read_eole_vocab
from mtvocab.toolkits.interface import framing_notes
from mtvocab.verifying.findings import (
    Cause,
    Findings,
    Side,
    changed_since_export,
    other_framing,
    verify_imported,
)

_FOLLOWED = (*TOKENIZERS, *AFFIXES, *DROP_SENTENCES)

_TRANSLATION_MODELS = (None, "custom", "transformer", "rnn", "cnn")  # values of `architecture`

_TAKE_TOKENS = (*AFFIXES, *FILTERS, "docify", "bart", "switchout", "tokendrop", "tokenmask")
_TAKE_TEXT = (
    *TOKENIZERS,
    *("clean", "normalize", "uppercase", "inlinetags", "fuzzymatch", "terminology"),
    "insert_mask_before_placeholder",
)


def verify(findings: Findings, path: Path) -> str:
    """Check a config, an export's folder, a trained model, or a vocabulary file alone."""
    findings.require_ours()
    if not is_config(path):
        options = EoleImportOptions(approximate=True)
        return verify_imported(findings, path, "EOLE", lambda: convert(path, options).data)
    config = read_eole_config(path)
    check_config(findings, config)
    return "a trained EOLE model" if config.trained else "an EOLE config"


def check_config(findings: Findings, config: Config) -> None:
    """Record every check of a config or a trained model."""
    _check_sides(findings, config)
    check_saved_models(findings, config)
    # A line that is to be changed anyway is not reported twice.
    reported = {found.place for found in findings.differences} - {str(config.path)}
    causes = [cause for cause in _failures(config) if cause.place not in reported]
    findings.differ("EOLE would stop with an error.", causes)
    _name_the_rest(findings, config)


def _check_sides(findings: Findings, config: Config) -> None:
    """Compare each vocabulary: its IDs, how text is cut into it, and what frames a sentence."""
    for role, name in findings.roles(is_joint(config)).items():
        found = numbering(config, role)
        side = findings.side(role, name, found.ids()).respelled(config.specials)
        roles = ROLES if name == "joint" else (role,)
        _check_numbering(findings, config, role, found, side)
        check_cutting(findings, config, roles, side)
        if "src" in roles:
            _check_source_frame(findings, config, side)
        if "tgt" in roles:
            _check_target_frame(findings, config, side)
        if "docify" in named_transforms(config) and NEWLINE not in side.theirs:
            note = f"docify joins sentences with <unk>: the vocabulary lacks {NEWLINE}."
            findings.notes.append(note)


def _check_numbering(
    findings: Findings, config: Config, role: Role, found: Numbering, side: Side
) -> None:
    changed = list(changed_since_export(found.path))
    causes = [*_numbering_causes(config, role, found, side), *changed]
    if role == "tgt" and config.keys.share_vocab and not config.checkpoint:
        cause = "share_vocab gives the target the source's vocabulary, but it has one of its own."
        causes = [Cause(config.place("share_vocab"), cause, to_write("share_vocab", False))]
    findings.compare_tokens(side, str(found.path), causes)
    if found.padding:
        findings.notes.append(
            f"vocab_size_multiple adds {found.padding} unused rows after the {side.name} tokens."
        )
    if side.difference():
        return
    findings.notes += [f"{cause.place}: {cause.cause}" for cause in changed]
    has_bytes = getattr(side.backend.model, "byte_fallback", False)
    if side.ours[UNK_ID] != UNK_TOKEN and not has_bytes:
        cause = f"`eole predict` looks for {UNK_TOKEN}, whatever unk_token is, and else takes ID 0."
        remedy = to_write("unk_token", UNK_TOKEN) + ", and spell its row likewise."
        what = f"unknown text does not get the ID {UNK_ID}."
        findings.differ(what, [Cause(config.place("unk_token"), cause, remedy)])


def _numbering_causes(config: Config, role: Role, found: Numbering, side: Side) -> Iterator[Cause]:
    """Yield all that can explain why EOLE numbers the tokens of `role` otherwise."""
    yield from _respelled_specials(config, side)
    extra, explained = set(side.extra()), set()
    for addition in additions(config, config.vocabulary_side(role)):
        subject = addition.key, addition.token if addition.transform in AFFIXES else None
        if (
            addition.token in extra
            and addition.token not in found.listed
            and subject not in explained
        ):
            explained.add(subject)  # once for a transform that brings many tokens
            yield _unlisted_token(config, addition, side, "puts it in front of all others")
    if config.checkpoint and not config.trained:
        yield Cause(
            config.place("training", "train_from"),
            f"EOLE keeps the vocabulary of this model, {found.path}.",
            "To go by the vocabulary files, write `update_vocab: true` and `reset_optim: states`.",
        )
    if not config.checkpoint:
        yield from _size_and_threshold(config, config.vocabulary_side(role), found, side)
        yield from _odd_rows(found)


def _unlisted_token(config: Config, addition: Addition, side: Side, effect: str) -> Cause:
    """Explain that a transform needs a token which the vocabulary lacks, and with what `effect`."""
    name, place = addition.key[-1], config.place(*addition.key)
    lack = f"needs {quote(addition.token)}, which the vocabulary lacks, so EOLE {effect}."
    if addition.transform not in AFFIXES:
        remedy = "Add its tokens with `mtvocab extend --symbols`, and export again."
        return Cause(place, f"the transform {addition.transform} {lack}", remedy)
    if _our_spelling(addition.token, side) == addition.token:
        remedy = "Add it with `mtvocab extend --language-tags`, and export again."
    else:
        remedy = to_write(name, " ".join(_our_spelling(t, side) for t in addition.written.split()))
    return Cause(place, f"{name} {lack}", remedy)


def _our_spelling(token: str, side: Side) -> str:
    """Return the token with the word marker that our vocabulary gives it, if it has it at all."""
    spellings = (token, WORD_START + token, token + WORD_START, token.strip(WORD_START))
    return next((spelling for spelling in spellings if spelling in side.ours), token)


def _respelled_specials(config: Config, side: Side) -> Iterator[Cause]:
    """Yield each special token that the config spells otherwise than the vocabulary file."""
    for id_, (key, ours) in enumerate(SPECIAL_ROLES.items()):
        spelled = config.specials[id_]
        if spelled != ours and ours in side.theirs:
            cause = f"{key} is {quote(spelled)}, but the vocabulary has {quote(ours)} for that."
            yield Cause(config.place(key), cause, to_write(key, ours))


def _size_and_threshold(
    config: Config, role: Role, found: Numbering, side: Side
) -> Iterator[Cause]:
    """Yield the minimum frequency and the maximum size of `role`, if they drop our tokens."""
    lost = set(side.missing()).intersection(found.listed)
    key = f"{role}_words_min_frequency"
    least = getattr(config.keys, key)
    # A special that falls below the threshold is not lost, but comes back in front.
    rare = {token for token in side.ours if found.counts.get(token, least) < least}
    if rare:
        cause = f"{key} drops the {len(rare):,} rows with a count below {least:,}."
        yield Cause(config.place(key), cause, to_write(key, 0))
    key = f"{role}_vocab_size"
    if (size := getattr(config.keys, key)) < len(side.ours) and lost - rare:
        cause = f"{key} cuts the vocabulary off at {size:,} tokens."
        yield Cause(config.place(key), cause, to_write(key, len(side.ours)))


def _odd_rows(found: Numbering) -> Iterator[Cause]:
    """Yield a byte order mark, and each repeated row, of the vocabulary file."""
    repair = "`mtvocab check --fix` writes a repaired copy."
    if found.listed[0].startswith(BYTE_ORDER_MARK):
        cause = "EOLE takes the byte order mark for part of the first token."
        yield Cause(f"{found.path}:1", cause, repair)
    seen: Counter[str] = Counter()
    for line, token in enumerate(found.listed, 1):
        seen[token] += 1
        if seen[token] == 2:
            cause = f"{quote(token)} stands twice, and EOLE moves such rows up."
            yield Cause(f"{found.path}:{line}", cause, repair)


def _check_source_frame(findings: Findings, config: Config, side: Side) -> None:
    """Compare how a source starts and ends, in training and in prediction."""
    data, pipelines, eos = findings.require_ours(), all_pipelines(config), side.ours[EOS_ID]
    _check_affixes(findings, config, "src", side)
    cause = "`eole predict` cannot end a source with a token."
    if config.checkpoint:
        remedy = worded(
            command="For this model, `mtvocab import` its folder, or train the same tokenizer "
            "with --no-source-eos.",
            python="For this model, load the tokenizer with source_eos=False, or import it.",
        )
        what = other_framing(data.framing.source, "bare")
        if data.framing.source == "bare":
            findings.checked.append("how a source ends.")
        elif data.is_pair:
            findings.differ(what, [Cause(str(config.path), cause, remedy)])
        else:  # a JointBPETokenizer is only the vocabulary
            findings.notes.append(f"as a pair's, {what} {remedy}")
    else:
        findings.notes += framing_notes(data, "EOLE", adds_eos=False)
    suffixes = [pipeline.affix("suffix", "src") for pipeline in pipelines if pipeline.corpus]
    findings.differ(
        f"a source ends with {quote(eos)} in training, but not in prediction.",
        [
            Cause(config.place(*suffix.key), cause, to_write("src_suffix", ""))
            for suffix in suffixes
            if suffix.tokens[-1:] == [eos]
        ],
    )
    if language := data.tgt_lang:
        tag = side.ours[tag_for(side.backend, language)]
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


def _check_target_frame(findings: Findings, config: Config, side: Side) -> None:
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
            cause = _unlisted_token(config, lacking, side, "reads it as <unk>")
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
    has_language = pipeline.corpus is not None or findings.require_ours().tgt_lang is not None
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
    return {tag: side.ours[id_] for id_, tag in tags_of(side.backend).items()}


def _failures(config: Config) -> Iterator[Cause]:
    """Yield each reason why `eole predict` would stop, or `eole train` before it."""
    prediction = prediction_pipeline(config)
    yield from _wrong_order(prediction)
    if "suffix" in prediction.transforms:
        yield Cause(
            config.place(*prediction.key),
            "`eole predict` takes its transforms from here, and fails with `suffix`.",
            "List `suffix` only in the transforms of the corpora that are trained on.",
        )
    if config.trained:
        return
    yield from _wrong_keys(config)
    corpora = corpus_pipelines(config)
    for pipeline in corpora:
        yield from _wrong_order(pipeline)
        yield from _unset_affixes(pipeline)
    yield from _no_empty_suffix([each for each in corpora if "suffix" in each.transforms])
    if config.keys.training.train_from:
        _require_vocabulary_files(config)


def _wrong_keys(config: Config) -> Iterator[Cause]:
    for key, home in config.misplaced.items():
        yield Cause(config.place(*key), f"{key[-1]} cannot stand here.", f"Put it {home}.")
    if config.keys.default_specials is not None:
        yield Cause(
            config.place("default_specials"),
            "default_specials is a key of OpenNMT-py, which EOLE does not have.",
            "Write pad_token, unk_token, bos_token and eos_token in its place.",
        )
    if config.keys.training.update_vocab and not config.keys.training.train_from:
        place = config.place("training", "update_vocab")
        yield Cause(place, "update_vocab needs train_from.", "Remove it, or name the model.")


def _wrong_order(pipeline: Pipeline) -> Iterator[Cause]:
    """Yield each transform that stands on the wrong side of the one that cuts text into tokens."""
    place, tokenizer = pipeline.config.place(*pipeline.key), None
    for name in pipeline.transforms:
        if name in _TAKE_TOKENS and not tokenizer:
            cause = f"{name} takes tokens, not text."
            yield Cause(place, cause, "Put it after the tokenizing transform.")
        elif name in _TAKE_TEXT and tokenizer:
            cause = f"{name} takes text, which {tokenizer} has already cut into tokens."
            remedy = "Keep one of the two." if name in TOKENIZERS else f"Put it before {tokenizer}."
            yield Cause(place, cause, remedy)
        elif name in TOKENIZERS:
            tokenizer = name


def _unset_affixes(pipeline: Pipeline) -> Iterator[Cause]:
    for transform in AFFIXES:
        for text, key in (pipeline.affix(transform, role) for role in ROLES):
            if text is None:
                cause = f"{pipeline.corpus} has the transform {transform}, but no {key[-1]}."
                yield Cause(pipeline.config.place(*key[:-1]), cause, to_write(key[-1], ""))


def _no_empty_suffix(with_suffix: list[Pipeline]) -> Iterator[Cause]:
    """Yield a cause for each side on which every corpus has a suffix: EOLE expects one without."""
    for role in ROLES:
        suffixes = [pipeline.affix("suffix", role) for pipeline in with_suffix]
        if suffixes and all(suffix.text and "" not in suffix.tokens for suffix in suffixes):
            yield Cause(
                with_suffix[0].config.place(*suffixes[0].key),
                f"every corpus with the transform suffix has a {role}_suffix, and EOLE then fails "
                "with a KeyError.",
                to_write(f"{role}_suffix", ""),
            )


def _require_vocabulary_files(config: Config) -> None:
    """Read the files that training reads even beside a checkpoint, which cannot name them."""
    own = config.own_keys
    for role in ("src",) if own.share_vocab else ROLES:
        read_eole_vocab(config.file((f"{role}_vocab",), getattr(own, f"{role}_vocab")))


def _name_the_rest(findings: Findings, config: Config) -> None:
    """Name the transforms that are not followed here, and keys that may not do what is meant."""
    for name in named_transforms(config):
        if name in (*REWRITING, *AUGMENTING):
            findings.leave_out(f"the transform {name}", "it changes the text.")
        elif name not in _FOLLOWED:
            findings.leave_out(f"the transform {quote(name)}", "it is unknown here.")
    for pipeline, affix in itertools.product(corpus_pipelines(config), AFFIXES):
        corpus = str(pipeline.corpus)
        given = any(getattr(config.corpora[corpus], f"{role}_{affix}") for role in ROLES)
        if given and affix not in pipeline.transforms:
            findings.notes.append(
                f"{config.place('data', corpus)}: the {affix} of {corpus} is never added, since "
                f"its transforms lack `{affix}`."
            )
    training = config.own_keys.training
    if not config.trained and training.update_vocab and training.reset_optim == "none":
        findings.notes.append(
            f"{config.place('training', 'update_vocab')}: EOLE starts with update_vocab only if "
            "reset_optim is `states` or `all`."
        )
    if config.trained and findings.differences:
        findings.notes.append(
            "A trained model keeps its IDs: a changed config holds for the next training. To use "
            "this model, `mtvocab import` its folder."
        )
