"""Makes one of our tokenizers of an EOLE vocabulary, with the way back to EOLE's IDs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from mtvocab.core.standard import Framing
from mtvocab.core.vocabulary import ROLES, Role, TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.formats.listing import Listing
from mtvocab.settings import TextSettings
from mtvocab.specials import SPECIAL_TOKENS, WORD_START
from mtvocab.toolkits.eole import transforms
from mtvocab.toolkits.eole.config import Config, is_config, read_eole_config
from mtvocab.toolkits.eole.numbering import Numbering, is_joint, numbering
from mtvocab.toolkits.eole.pipelines import AFFIXES, DROP_SENTENCES, TOKENIZERS, named_transforms
from mtvocab.toolkits.eole.vocab_file import (
    EOLE_MAX_SIZE,
    eole_order,
    read_eole_vocab,
    specials_in_use,
    unknown_first,
)
from mtvocab.toolkits.interface import Importer

_FRAMING = Framing("bare")  # EOLE ends only the target with <eos>


class EoleImporter(Importer):
    """Imports a config, a trained model or a bare vocabulary file of EOLE.

    The fields are the options of `import`. They supply what a bare file does not say.
    """

    model: Path | None = Field(None, description="subword-nmt codes or a SentencePiece model")
    min_frequency: int = Field(0, ge=0, description="EOLE's src_words_min_frequency")
    vocab_size: int | None = Field(
        None, gt=len(SPECIAL_TOKENS), description="EOLE's src_vocab_size (default: all)"
    )
    tgt_vocab: Path | None = Field(None, description="a separate target vocabulary")
    tgt_model: Path | None = Field(None, description="its model (default: the source's)")
    tgt_min_frequency: int = Field(0, ge=0, description="EOLE's tgt_words_min_frequency")
    tgt_vocab_size: int | None = Field(
        None, gt=len(SPECIAL_TOKENS), description="EOLE's tgt_vocab_size"
    )

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_config(path)

    def convert(self, path: Path) -> TokenizerData:
        if is_config(path):
            return self._from_config(read_eole_config(path))
        if not self.tgt_vocab and (self.tgt_model or self.tgt_min_frequency or self.tgt_vocab_size):
            raise UsageError("The target's options need a target vocabulary: give tgt_vocab.")
        source = _from_file(path, self.model, self.min_frequency, self.vocab_size)
        if not self.tgt_vocab:
            return TokenizerData(source, framing=_FRAMING)
        model = self.tgt_model or self.model
        target = _from_file(self.tgt_vocab, model, self.tgt_min_frequency, self.tgt_vocab_size)
        return TokenizerData(source, target, _FRAMING)

    def _from_config(self, config: Config) -> TokenizerData:
        """Import a config or a trained model, which says all but where a moved subword model is."""
        if given := sorted(self.model_fields_set - {"model", "tgt_model"}):
            raise UsageError(
                f"{config.path}: gives the vocabularies, with their sizes and thresholds. "
                f"Leave out {', '.join(given)}, or import the vocabulary file alone."
            )
        joint = is_joint(config)
        if joint and self.tgt_model:
            raise UsageError(f"{config.path}: has one vocabulary. Leave out tgt_model.")
        _warn_of_what_is_left(config)
        source = _from_side(config, "src", self.model)
        if joint:
            return TokenizerData(source, framing=_FRAMING)
        return TokenizerData(
            source, _from_side(config, "tgt", self.tgt_model or self.model), _FRAMING
        )


def _warn_of_what_is_left(config: Config) -> None:
    """Name the keys and transforms of a config that the imported tokenizer does not follow."""
    for key, home in config.misplaced.items():
        warn(
            f"{config.place(*key)}: {key[-1]} is ignored, since EOLE takes it only {home}. "
            "If this is a config of OpenNMT-py, move the key there and import again."
        )
    for name, key in named_transforms(config).items():
        if name not in (*TOKENIZERS, *AFFIXES, *DROP_SENTENCES):
            warn(
                f"{config.place(*key)}: the transform {quote(name)} is no part of the import. "
                "Text gets the IDs that it has without that transform."
            )
    affixes = {
        addition.key: addition.written
        for role in ROLES
        for addition in transforms.additions(config, role)
        if addition.transform in AFFIXES
    }
    tags = _tags_in(config, "src").values()
    for key, text in affixes.items():
        if key[-1] != "src_prefix" or text not in tags:  # such a tag is what `tgt_lang` adds
            warn(
                f"{config.place(*key)}: the imported tokenizer does not add the {key[-1]} "
                f"{quote(text)}. Add it to each sentence yourself."
            )


def _from_file(path: Path, model: Path | None, min_frequency: int, size: int | None) -> Vocabulary:
    """Import a vocabulary file without its config, and warn of what had to be assumed."""
    vocab = read_eole_vocab(path, min_frequency)
    listed = read_eole_vocab(path).tokens if min_frequency else vocab.tokens
    specials = specials_in_use(listed)
    tokens = eole_order(vocab.tokens, unknown_first(specials))[:size]
    counts = dict(zip(vocab.tokens, vocab.counts or (), strict=False))
    found = Numbering(path, tokens, specials, listed=listed, counts=counts)
    vocabulary = _vocabulary_of(found, model, tags={})

    if repeated := [token for token, times in Counter(vocab.tokens).items() if times > 1]:
        warn(f"{path}: {quote(repeated)} stand twice; original_ids follows EOLE in moving them up.")
    if size is None and len(tokens) > EOLE_MAX_SIZE:
        warn(
            f"{path}: all {len(tokens):,} tokens are kept, but by default EOLE keeps "
            f"{EOLE_MAX_SIZE:,}. To fit a checkpoint, give the vocab_size of its config."
        )
    if listed[: len(SPECIAL_TOKENS)] != SPECIAL_TOKENS:  # an export's config leaves no doubt
        warn(
            f"{path}: original_ids assumes that EOLE's specials were {' '.join(specials)}, and "
            "that no transform, such as prefix or docify, added a token. To be sure, import the "
            "training config or the trained model's folder."
        )
    return vocabulary


def _from_side(config: Config, role: Role, model: Path | None) -> Vocabulary:
    """Import the source's or the target's vocabulary of a config."""
    found = numbering(config, role)
    added = [addition.token for addition in transforms.additions(config, role)]
    unlisted = sorted(set(added).intersection(found.tokens).difference(found.listed))
    if not config.checkpoint and len(unlisted) > 1:
        warn(
            f"{config.path}: EOLE adds {quote(unlisted)} in an order that can change from run to "
            "run. For their original_ids, import the trained model's folder."
        )
    model = model or _subword_model(config, role)
    start = config.keys.decoder_start_token if role == "tgt" or is_joint(config) else None
    return _vocabulary_of(found, model, _tags_in(config, role), start)


def _subword_model(config: Config, role: Role) -> Path | None:
    """Return the subword model that the config names, or refuse text that is cut otherwise."""
    first, *others = transforms.cutting_steps(config, role)
    obstacle = (
        f"it has both {first.transform} and {others[0].transform}" if others else first.obstacle
    )
    if obstacle:
        raise MtvocabError(
            f"{config.place(*first.key)}: mtvocab cannot cut text as this config does: "
            f"{obstacle}. Keep tokenizing with EOLE, or train anew."
        )
    return first.model


def _tags_in(config: Config, role: Role) -> dict[str, str]:
    """Return the language tags that `prefix` and `suffix` add, each with EOLE's token for it."""
    tags = {}
    for side in (role, "tgt") if is_joint(config) else (role,):
        for addition in transforms.additions(config, side):
            tag = addition.token.strip(WORD_START)
            is_special = addition.token in config.specials
            if addition.transform in AFFIXES and _is_tag(tag) and not is_special:
                tags[tag] = addition.token
    return tags


def _is_tag(text: str) -> bool:
    """Return whether a tokenizer of ours would take this as a language tag."""
    try:
        return bool(TextSettings.parse({"language_tags": [text]}))
    except UsageError:
        return False


def _vocabulary_of(
    found: Numbering, model: Path | None, tags: Mapping[str, str], start: str | None = None
) -> Vocabulary:
    """Return the specials, the other tokens in EOLE's order, and what only the model has.

    `tags` leads from each language tag to EOLE's token for it. `start` is the token that the
    decoder starts from, to which `<bos>` then leads.
    """
    ids = found.ids()
    if lacking := [token for token in found.specials if token not in ids]:
        raise MtvocabError(
            f"{found.path}: the special tokens {quote(lacking)} get no ID. "
            "List them at the top of the file, or raise the vocabulary's size."
        )
    tag_ids = {tag: ids[token] for tag, token in tags.items() if token in ids}
    if ids.keys() <= {"", *found.specials, *tag_ids}:
        raise MtvocabError(
            f"{found.path}: too few tokens are left. Lower min_frequency, or raise the size."
        )
    untagged = {token: id_ for token, id_ in ids.items() if token not in tag_ids}
    listing = replace(
        Listing.of(found.path, "an EOLE vocabulary", untagged, found.specials),
        counts=found.counts,
        tags=tag_ids,
        decoder_start=ids.get(start) if start else None,
    )
    exported = tuple(found.specials) == tuple(found.tokens[: len(SPECIAL_TOKENS)]) == SPECIAL_TOKENS
    return listing.cut_by(model, exported=exported)
