"""Whether EOLE, under a config or in a trained model, gives our IDs. EOLE itself is not needed."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import sentencepiece
from tokenizers import models

from mtvocab._support.files import read_bytes
from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, damaged, quote
from mtvocab.specials import BOS_ID, UNK_ID, WORD_START
from mtvocab.toolkits.eole import transforms
from mtvocab.toolkits.eole.causes import numbering_causes, to_write, unlisted
from mtvocab.toolkits.eole.config import Config
from mtvocab.toolkits.eole.importing import as_vocabulary, tags_in
from mtvocab.toolkits.eole.numbering import Numbering, numbering
from mtvocab.toolkits.eole.transforms import AFFIXES, NEWLINE, TOKENIZERS, Segmenter
from mtvocab.toolkits.manifest import mixed_files
from mtvocab.toolkits.verifier import Cause, Encode, Side, Verifier, encoder, in_their_spelling

_SAMPLE_LINES = 200
_PIECES_SHARE = 0.9  # of the words of a corpus that was cut beforehand; raw text has far fewer
_READ_OTHERWISE = ("</s>", NEWLINE, WORD_START, "\0")


def verify_eole(verifier: Verifier, config: Config) -> None:
    for role, name in verifier.roles(config.keys.share_vocab).items():
        found, vocabulary = numbering(config, role), verifier.data.of(role)
        ids = found.ids()
        side = Side(name, vocabulary, in_their_spelling(vocabulary, ids, config.specials), ids)
        _check_numbering(verifier, config, role, found, side)
        for segmenter in transforms.segmenters(config, role):
            _check_segmenter(verifier, config, role, found, side, segmenter)
        _check_uncut_corpora(verifier, config, role, side)
        if name != "source":
            _check_target(verifier, config, side)
    verifier.differ("EOLE would stop with an error.", _errors(config))
    _name_the_rest(verifier, config)


def _check_numbering(
    verifier: Verifier, config: Config, role: Role, found: Numbering, side: Side
) -> None:
    causes = [*numbering_causes(config, role, found, side), *_mixed(found.path)]
    if role == "tgt" and config.keys.share_vocab:
        cause = "share_vocab gives the target the source's vocabulary, but it has one of its own."
        causes = [Cause(config.place("share_vocab"), cause, to_write("share_vocab", False))]
    verifier.compare_tokens(side, str(found.path), causes)
    if found.padding:
        verifier.notes.append(
            f"vocab_size_multiple adds {found.padding} unused rows after the {side.name} tokens."
        )
    if not side.moved() and not side.extra():
        verifier.notes += [f"{cause.place}: {cause.cause}" for cause in _mixed(found.path)]


def _mixed(path: Path) -> Iterator[Cause]:
    if path.name in mixed_files(path.parent):
        cause = "it was changed, or is from another run than the rest of the export."
        yield Cause(str(path), cause, "Export again.")


def _check_segmenter(
    verifier: Verifier, config: Config, role: Role, found: Numbering, side: Side, how: Segmenter
) -> None:
    def explain(line: str) -> Cause:
        if marks := [mark for mark in _READ_OTHERWISE if mark in line]:
            cause = f"EOLE does not take {quote(marks[0])} for ordinary text."
            return Cause(str(config.path), cause, "Remove it from the corpus.")
        cause = f"{how.model or 'EOLE'} has other merges, or normalises otherwise."
        remedy = "Name the model that was exported with this vocabulary, or export again."
        general = Cause(config.place(*how.key), cause, remedy)
        return next(_mixed(how.model), general) if how.model else general

    if how.obstacle or how.transform == "onmt_tokenize":
        reason = how.obstacle or "onmt_tokenize needs pyonmttok"
        verifier.unchecked.append(f"how text is cut: {reason}.")
    elif how.transform == "sentencepiece" and how.model:
        processor = _processor(how.model)
        pieces = map(processor.id_to_piece, range(len(processor)))
        words = [p.strip(WORD_START) for p in pieces if p not in side.theirs and len(p) > 2]
        words = [word for word in words if word and not any(m in word for m in _READ_OTHERWISE)]
        verifier.compare_cutting(side, _sentencepiece(processor, side), explain, words)
    elif (how.transform or _is_word_level(side)) and not side.missing():
        theirs = as_vocabulary(found, how.model, tags_in(config, role))
        verifier.compare_cutting(side, encoder(theirs.backend, theirs.original_ids), explain)


def _processor(model: Path) -> sentencepiece.SentencePieceProcessor:
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=read_bytes(model) or b"?")
    except RuntimeError:
        raise damaged(model, "it is no SentencePiece model", "Export it again.") from None


def _sentencepiece(processor: sentencepiece.SentencePieceProcessor, side: Side) -> Encode:
    """EOLE's transform: it cuts at `</s>`, whatever the config calls the end of a sentence."""

    def pieces(line: str) -> Iterator[str]:
        for part in re.split("(</s>)", line.encode().strip().decode()):
            if part == "</s>":
                yield part
            else:
                yield from processor.encode(part.replace(NEWLINE, "\n"), out_type=str)

    def encode(lines: list[str]) -> list[list[int]]:
        unknown = side.theirs[side.ours[UNK_ID]]
        return [[side.theirs.get(piece, unknown) for piece in pieces(line)] for line in lines]

    return encode


def _is_word_level(side: Side) -> bool:
    return isinstance(side.vocabulary.backend.model, models.WordLevel)


def _check_uncut_corpora(verifier: Verifier, config: Config, role: Role, side: Side) -> None:
    """Without a tokenizing transform, a corpus has to come in pieces."""
    if _is_word_level(side):
        return
    if not config.corpora and set(config.transforms()).isdisjoint(TOKENIZERS):
        verifier.unchecked.append("how text is cut: the config has no tokenizing transform.")
    for corpus, keys in config.corpora.items():
        key, names = config.pipeline(corpus)
        if not set(names).isdisjoint(TOKENIZERS):
            continue
        words = _first_words(config.locate(getattr(keys, f"path_{role}") or ""))
        if sum(word in side.theirs for word in words) >= _PIECES_SHARE * len(words):
            verifier.unchecked.append(f"how {corpus} was cut: it has no tokenizing transform.")
        else:
            cause = "no transform cuts its text, so EOLE looks up whole words."
            remedy = to_write("transforms", ["sentencepiece", *names])
            what = f"the text of {corpus}, which starts with {quote(words[:3])}."
            verifier.differ(what, [Cause(config.place(*key), cause, remedy)])


def _first_words(path: Path) -> list[str]:
    """None of a corpus that is elsewhere, such as on the Hub."""
    try:
        lines = list(itertools.islice(read_lines(path), _SAMPLE_LINES))
    except MtvocabError:
        return []
    return [word for line in lines for word in line.split()]


def _check_target(verifier: Verifier, config: Config, side: Side) -> None:
    start, bos = config.keys.decoder_start_token, side.ours[BOS_ID]
    if start != bos:
        cause = f"decoder_start_token is {quote(start)}."
        remedy = to_write("decoder_start_token", bos)
        what = f"the target does not start with {quote(bos)}."
        verifier.differ(what, [Cause(config.place("decoder_start_token"), cause, remedy)])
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
