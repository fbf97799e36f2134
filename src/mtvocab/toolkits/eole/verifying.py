"""Whether EOLE, under a config or in a trained model, gives our IDs. EOLE itself is not needed."""

import itertools
from collections.abc import Iterator

from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.errors import quote
from mtvocab.specials import BOS_ID
from mtvocab.toolkits.eole import transforms
from mtvocab.toolkits.eole.causes import changed_since_export, numbering_causes, to_write, unlisted
from mtvocab.toolkits.eole.config import Config
from mtvocab.toolkits.eole.cutting import check_segmenter, check_uncut_corpora
from mtvocab.toolkits.eole.numbering import Numbering, numbering
from mtvocab.toolkits.eole.transforms import AFFIXES, NEWLINE, TOKENIZERS
from mtvocab.toolkits.verify.verifier import Cause, Side, Verifier, in_their_spelling


def verify_eole(verifier: Verifier, config: Config) -> None:
    for role, name in verifier.roles(config.keys.share_vocab).items():
        found, vocabulary = numbering(config, role), verifier.data.of(role)
        ids = found.ids()
        side = Side(name, vocabulary, in_their_spelling(vocabulary, ids, config.specials), ids)
        _check_numbering(verifier, config, role, found, side)
        for segmenter in transforms.segmenters(config, role):
            check_segmenter(verifier, config, role, found, side, segmenter)
        check_uncut_corpora(verifier, config, role, side)
        if name != "source":
            _check_target(verifier, config, side)
    verifier.differ("EOLE would stop with an error.", _errors(config))
    _name_the_rest(verifier, config)


def _check_numbering(
    verifier: Verifier, config: Config, role: Role, found: Numbering, side: Side
) -> None:
    causes = [*numbering_causes(config, role, found, side), *changed_since_export(found.path)]
    if role == "tgt" and config.keys.share_vocab:
        cause = "share_vocab gives the target the source's vocabulary, but it has one of its own."
        causes = [Cause(config.place("share_vocab"), cause, to_write("share_vocab", False))]
    verifier.compare_tokens(side, str(found.path), causes)
    if found.padding:
        verifier.notes.append(
            f"vocab_size_multiple adds {found.padding} unused rows after the {side.name} tokens."
        )
    if not side.moved() and not side.extra():
        verifier.notes += [
            f"{cause.place}: {cause.cause}" for cause in changed_since_export(found.path)
        ]


def _check_target(verifier: Verifier, config: Config, side: Side) -> None:
    start, bos = config.keys.decoder_start_token, side.ours[BOS_ID]
    if start != bos:
        cause = f"decoder_start_token is {quote(start)}."
        remedy = to_write("decoder_start_token", bos)
        what = f"the target does not start with {quote(bos)}."
        verifier.differ(what, [Cause(config.place("decoder_start_token"), cause, remedy)])
    if "docify" in config.transforms() and NEWLINE not in side.theirs:
        verifier.notes.append(f"docify joins sentences with <unk>: the vocabulary lacks {NEWLINE}.")
    verifier.differ(
        "a token around the target is unknown.",
        [
            unlisted(config, addition, side, "reads it as <unk>")
            for addition in transforms.additions(config, "tgt")
            if addition.transform in AFFIXES and addition.token not in side.theirs
        ],
    )


def _errors(config: Config) -> Iterator[Cause]:
    """Mistakes with `prefix` and `suffix`, which EOLE reports obscurely."""
    for corpus, keys in config.corpora.items():
        key, names = config.pipeline(corpus)
        for affix in (name for name in names if name in AFFIXES):
            if set(names[: names.index(affix)]).isdisjoint(TOKENIZERS):
                cause = f"{affix} takes tokens, not text."
                yield Cause(config.place(*key), cause, "Put it after the tokenizing transform.")
            for name in (f"{role}_{affix}" for role in ROLES):
                if getattr(keys, name) is None:
                    cause = f"{corpus} has the transform {affix}, but no {name}."
                    yield Cause(config.place("data", corpus), cause, to_write(name, ""))


def _name_the_rest(verifier: Verifier, config: Config) -> None:
    for name in config.transforms():
        if name in transforms.REWRITING:
            verifier.unchecked.append(f"the transform {name}, which changes the text.")
        elif name not in (*TOKENIZERS, *transforms.HARMLESS):
            verifier.unchecked.append(f"the transform {quote(name)}, which is unknown here.")
        elif any(config.options(name).get(f"{role}_subword_alpha") for role in ROLES):
            verifier.unchecked.append(f"the pieces that {name} samples in training.")
    for (corpus, keys), affix in itertools.product(config.corpora.items(), AFFIXES):
        given = any(getattr(keys, f"{role}_{affix}") for role in ROLES)
        if given and affix not in config.pipeline(corpus)[1]:
            verifier.notes.append(
                f"{config.place('data', corpus)}: the {affix} of {corpus} is never added, since "
                f"its transforms lack `{affix}`."
            )
    if verifier.data.template == "eos":
        verifier.notes.append("EOLE does not end the source with <eos>, as source_eos does.")
    if config.trained and verifier.differences:
        verifier.notes.append(
            "A trained model keeps its IDs: a changed config holds for the next training. To use "
            "this model, `mtvocab import` its folder."
        )
