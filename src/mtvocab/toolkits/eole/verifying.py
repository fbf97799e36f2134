"""Checks whether EOLE, under a config or in a trained model, gives our IDs. It needs no EOLE.

A config is followed through training and on into `eole predict`, with the model that it trains.
"""

import itertools
from pathlib import Path

from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.errors import quote
from mtvocab.specials import UNK_ID, UNK_TOKEN
from mtvocab.toolkits.eole.causes import numbering_causes, to_write
from mtvocab.toolkits.eole.config import Config, is_config, read_eole_config
from mtvocab.toolkits.eole.cutting import check_cutting, check_saved_models
from mtvocab.toolkits.eole.failures import failures
from mtvocab.toolkits.eole.framing import check_source_frame, check_target_frame
from mtvocab.toolkits.eole.importing import EoleImporter
from mtvocab.toolkits.eole.numbering import Numbering, is_joint, numbering
from mtvocab.toolkits.eole.pipelines import (
    AFFIXES,
    AUGMENTING,
    DROP_SENTENCES,
    REWRITING,
    TOKENIZERS,
    corpus_pipelines,
    named_transforms,
)
from mtvocab.toolkits.eole.transforms import NEWLINE
from mtvocab.toolkits.interface import Verifier
from mtvocab.toolkits.verify.findings import Cause, Findings, changed_since_export
from mtvocab.toolkits.verify.imported import verify_imported
from mtvocab.toolkits.verify.sides import Side, in_their_spelling

_FOLLOWED = (*TOKENIZERS, *AFFIXES, *DROP_SENTENCES)


class EoleVerifier(Verifier):
    """Verifies a config, an export's folder, a trained model, or a vocabulary file alone."""

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_config(path)

    def check(self, findings: Findings, path: Path) -> str:
        if not is_config(path):
            return verify_imported(findings, path, "EOLE", EoleImporter(approximate=True).convert)
        config = read_eole_config(path)
        check_config(findings, config)
        return "a trained EOLE model" if config.trained else "an EOLE config"


def check_config(findings: Findings, config: Config) -> None:
    """Record every check of a config or a trained model."""
    _check_sides(findings, config)
    check_saved_models(findings, config)
    # A line that is to be changed anyway is not reported twice.
    reported = {found.place for found in findings.differences} - {str(config.path)}
    causes = [cause for cause in failures(config) if cause.place not in reported]
    findings.differ("EOLE would stop with an error.", causes)
    _name_the_rest(findings, config)


def _check_sides(findings: Findings, config: Config) -> None:
    """Compare each vocabulary: its IDs, how text is cut into it, and what frames a sentence."""
    for role, name in findings.roles(is_joint(config)).items():
        found, vocabulary = numbering(config, role), findings.data.of(role)
        ids = found.ids()
        side = Side(name, vocabulary, in_their_spelling(vocabulary, ids, config.specials), ids)
        roles = ROLES if name == "joint" else (role,)
        _check_numbering(findings, config, role, found, side)
        check_cutting(findings, config, roles, side)
        if "src" in roles:
            check_source_frame(findings, config, side)
        if "tgt" in roles:
            check_target_frame(findings, config, side)
        if "docify" in named_transforms(config) and NEWLINE not in ids:
            note = f"docify joins sentences with <unk>: the vocabulary lacks {NEWLINE}."
            findings.notes.append(note)


def _check_numbering(
    findings: Findings, config: Config, role: Role, found: Numbering, side: Side
) -> None:
    changed = list(changed_since_export(found.path))
    causes = [*numbering_causes(config, role, found, side), *changed]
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
    has_bytes = getattr(side.vocabulary.backend.model, "byte_fallback", False)
    if side.ours[UNK_ID] != UNK_TOKEN and not has_bytes:
        cause = f"`eole predict` looks for {UNK_TOKEN}, whatever unk_token is, and else takes ID 0."
        remedy = to_write("unk_token", UNK_TOKEN) + ", and spell its row likewise."
        what = f"unknown text does not get the ID {UNK_ID}."
        findings.differ(what, [Cause(config.place("unk_token"), cause, remedy)])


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
