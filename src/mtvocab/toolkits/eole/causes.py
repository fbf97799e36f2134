"""Finds the lines of an EOLE config or vocabulary that move IDs, and says what to write instead."""

import json
from collections import Counter
from collections.abc import Iterator

from mtvocab.core.vocabulary import Role
from mtvocab.errors import quote
from mtvocab.specials import SPECIAL_ROLES, WORD_START
from mtvocab.toolkits.eole.config import Config
from mtvocab.toolkits.eole.numbering import Numbering
from mtvocab.toolkits.eole.pipelines import AFFIXES
from mtvocab.toolkits.eole.transforms import Addition, additions
from mtvocab.toolkits.eole.vocab_file import BYTE_ORDER_MARK
from mtvocab.toolkits.verify.findings import Cause
from mtvocab.toolkits.verify.sides import Side


def numbering_causes(config: Config, role: Role, found: Numbering, side: Side) -> Iterator[Cause]:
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
            yield unlisted_token(config, addition, side, "puts it in front of all others")
    if config.checkpoint and not config.trained:
        yield Cause(
            config.place("training", "train_from"),
            f"EOLE keeps the vocabulary of this model, {found.path}.",
            "To go by the vocabulary files, write `update_vocab: true` and `reset_optim: states`.",
        )
    if not config.checkpoint:
        yield from _size_and_threshold(config, config.vocabulary_side(role), found, side)
        yield from _odd_rows(found)


def unlisted_token(config: Config, addition: Addition, side: Side, effect: str) -> Cause:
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


def to_write(key: str, value: object) -> str:
    """Return the remedy of setting a key, with the value quoted as YAML needs it.

    >>> to_write("src_prefix", "▁<2en>")
    'Write `src_prefix: "▁<2en>"`'
    """
    return f"Write `{key}: {json.dumps(value, ensure_ascii=False)}`"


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
