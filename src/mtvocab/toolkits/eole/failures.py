"""Finds the mistakes among the keys that decide IDs at which EOLE stops, often obscurely."""

from collections.abc import Iterator

from mtvocab.core.vocabulary import ROLES
from mtvocab.toolkits.eole.causes import to_write
from mtvocab.toolkits.eole.config import Config
from mtvocab.toolkits.eole.pipelines import (
    AFFIXES,
    FILTERS,
    TOKENIZERS,
    Pipeline,
    corpus_pipelines,
    prediction_pipeline,
)
from mtvocab.toolkits.eole.vocab_file import read_eole_vocab
from mtvocab.toolkits.verify.findings import Cause

_TAKE_TOKENS = (*AFFIXES, *FILTERS, "docify", "bart", "switchout", "tokendrop", "tokenmask")
_TAKE_TEXT = (
    *TOKENIZERS,
    *("clean", "normalize", "uppercase", "inlinetags", "fuzzymatch", "terminology"),
    "insert_mask_before_placeholder",
)


def failures(config: Config) -> Iterator[Cause]:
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
