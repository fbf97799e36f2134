"""Makes one of our tokenizers of an EOLE vocabulary, with the way back to EOLE's IDs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from mtvocab.core.standard import Framing
from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.errors import MtvocabError, UsageError, option, quote, warn
from mtvocab.formats.manifest import exported_files
from mtvocab.settings import TextSettings
from mtvocab.specials import SPECIAL_TOKENS, WORD_START
from mtvocab.toolkits.eole.config import Config, Key, is_config, read_eole_config
from mtvocab.toolkits.eole.transforms import (
    AFFIXES,
    AUGMENTING,
    DROP_SENTENCES,
    TOKENIZERS,
    Numbering,
    additions,
    cutting_steps,
    is_joint,
    named_transforms,
    numbering,
)
from mtvocab.toolkits.eole.vocab_file import (
    EOLE_MAX_SIZE,
    eole_order,
    read_eole_vocab,
    specials_in_use,
    unknown_first,
)
from mtvocab.toolkits.interface import (
    Converted,
    ImportOptions,
    Judged,
    name_of_option,
    refuse_inexact,
)
from mtvocab.toolkits.listing import Listing

_FRAMING = Framing("bare")  # EOLE ends only the target with <eos>
_FILE_ALONE = (
    "A vocabulary file does not say which tokens a config adds, as with the transform prefix. If "
    "yours adds any, import the config or the trained model's folder."
)


class EoleImportOptions(ImportOptions):
    """Supplies what a bare vocabulary file does not say."""

    model: Path | None = Field(None, description="subword-nmt codes or a SentencePiece model")
    min_frequency: int = Field(0, ge=0, description="EOLE's src_words_min_frequency")
    vocab_size: int | None = Field(
        None, gt=len(SPECIAL_TOKENS), description="EOLE's src_vocab_size"
    )
    tgt_vocab: Path | None = Field(None, description="a separate target vocabulary")
    tgt_model: Path | None = Field(None, description="its model (default: the source's)")
    tgt_min_frequency: int = Field(0, ge=0, description="EOLE's tgt_words_min_frequency")
    tgt_vocab_size: int | None = Field(
        None, gt=len(SPECIAL_TOKENS), description="EOLE's tgt_vocab_size"
    )


def convert(path: Path, options: EoleImportOptions) -> Converted:
    """Import a config, a trained model or a bare vocabulary file."""
    if is_config(path):
        return Converted.of(_from_config(read_eole_config(path), options), _FRAMING)
    files = [(path, options.model, options.min_frequency, options.vocab_size)]
    if options.tgt_vocab:
        model = options.tgt_model or options.model
        files.append((options.tgt_vocab, model, options.tgt_min_frequency, options.tgt_vocab_size))
    elif options.tgt_model or options.tgt_min_frequency or options.tgt_vocab_size:
        raise UsageError(f"The target's options need {option('tgt_vocab', 'FILE')}.")
    sides = [_from_file(*file, approximate=options.approximate) for file in files]
    return Converted.of(sides, _FRAMING)._replace(remarks=[_FILE_ALONE])


def _from_config(config: Config, options: EoleImportOptions) -> list[Judged]:
    """Import a config or a trained model, which says all but where a moved subword model is."""
    joint = is_joint(config)
    allowed = {"approximate", "model", *(() if joint else ("tgt_model",))}
    if given := sorted(options.model_fields_set - allowed):
        raise UsageError(
            f"{config.path}: gives the vocabularies, with their sizes and thresholds. "
            f"Leave out {', '.join(map(name_of_option, given))}, or import a vocabulary alone."
        )
    for key, home in config.misplaced.items():
        raise MtvocabError(
            f"{config.place(*key)}: EOLE takes {key[-1]} only {home}. Move it there, also if "
            "this is a config of OpenNMT-py."
        )
    for key, problem in _left_behind(config):
        refuse_inexact(config.place(*key), problem, approximate=options.approximate)
    models: dict[Role, Path | None] = {"src": options.model}
    if not joint:
        models["tgt"] = options.tgt_model or options.model
    return [_from_side(config, *side, approximate=options.approximate) for side in models.items()]


def _from_side(config: Config, role: Role, model: Path | None, *, approximate: bool) -> Judged:
    """Import the source's or the target's vocabulary of a config."""
    found = numbering(config, role)
    if len(found.added) > 1:
        raise MtvocabError(
            f"{config.path}: EOLE adds {quote(found.added)} to {found.path.name} in an order "
            "that can change from run to run. Import the trained model's folder. If there is "
            "none yet, list them in that file."
        )
    model = model or _subword_model(config, role)
    start = config.keys.decoder_start_token if role == "tgt" or is_joint(config) else None
    tags = _tags_in(config, role)
    return _vocabulary_of(found, model, tags, start, approximate=approximate)


def _from_file(
    path: Path, model: Path | None, min_frequency: int, size: int | None, *, approximate: bool
) -> Judged:
    """Import a vocabulary file as EOLE numbers it by default, or under an export's config."""
    vocab = read_eole_vocab(path, min_frequency)
    listed = read_eole_vocab(path).tokens if min_frequency else vocab.tokens
    specials = specials_in_use(listed)
    tokens = eole_order(vocab.tokens, unknown_first(specials))
    is_export = listed[: len(SPECIAL_TOKENS)] == SPECIAL_TOKENS
    if is_export and path.with_suffix(".model") in exported_files(path.parent, "eole"):
        model = model or path.with_suffix(".model")
    if size is None and not is_export and len(tokens) > EOLE_MAX_SIZE:
        size = EOLE_MAX_SIZE
        warn(
            f"As EOLE does by default, the import keeps {size:,} of {len(tokens):,} tokens. If "
            f"its config has another size, give that: {option('vocab_size', len(tokens))}."
        )
    counts = dict(zip(vocab.tokens, vocab.counts or (), strict=False))
    found = Numbering(path, tokens[:size], specials, listed=listed, counts=counts)
    return _vocabulary_of(found, model, tags={}, approximate=approximate)


def _left_behind(config: Config) -> Iterator[tuple[Key, str]]:
    """Yield each key by which EOLE changes a sentence and the import would not, and say how."""
    for name, key in named_transforms(config).items():
        if name not in (*TOKENIZERS, *AFFIXES, *DROP_SENTENCES, *AUGMENTING):
            yield key, f"the transform {quote(name)} changes text, and is no part of the import."
    # A source's tag is what `tgt_lang` adds, and EOLE gives a target no second start or end.
    ours = {
        "src_prefix": _tags_in(config, "src").values(),
        "tgt_prefix": [config.keys.decoder_start_token],
        "tgt_suffix": [config.keys.eos_token],
    }
    for role in ROLES:
        for addition in additions(config, role):
            name, text = addition.key[-1], addition.written
            if addition.transform in AFFIXES and text not in ours.get(name, ()):
                yield addition.key, f"the import does not add the {name} {quote(text)}."


def _subword_model(config: Config, role: Role) -> Path | None:
    """Return the subword model that the config names, or refuse text that is cut otherwise."""
    first, *others = cutting_steps(config, role)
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
        for addition in additions(config, side):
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
    found: Numbering,
    model: Path | None,
    tags: Mapping[str, str],
    start: str | None = None,
    *,
    approximate: bool,
) -> Judged:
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
            f"{found.path}: too few tokens are left. Lower the least count, or raise the size."
        )
    untagged = {token: id_ for token, id_ in ids.items() if token not in tag_ids}
    listing = replace(
        Listing.of(found.path, "an EOLE vocabulary", untagged, found.specials),
        counts=found.counts,
        tags=tag_ids,
        decoder_start=ids.get(start) if start else None,
    )
    return listing.cut_by(model, approximate=approximate)
