"""A folder from which EOLE trains with our IDs: vocabulary, SentencePiece model and `eole.yaml`."""

import itertools
import os
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sentencepiece
import yaml

from mtvocab._support.atomic import write_files
from mtvocab.core.backend import describe, merges_of, tokens_of
from mtvocab.core.pipeline import recognise
from mtvocab.core.vocabulary import ROLES, AnyTokenizer, Role, TokenizerData, Vocabulary, data_of
from mtvocab.corpus.corpora import Corpus
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.formats.sentencepiece.rules import characters
from mtvocab.formats.sentencepiece.writing import build_model, to_piece
from mtvocab.settings import TextSettings
from mtvocab.specials import BOS_TOKEN, SPECIAL_ROLES, UNK_ID, WORD_END, WORD_START
from mtvocab.toolkits.eole.vocab_file import vocab_bytes
from mtvocab.training.counting import LanguageCounts, count_words
from mtvocab.training.piece_counts import PieceCounts
from mtvocab.vocab import Vocab

CONFIG = "eole.yaml"

_HEADER = """\
# Add `data`, `model` and `training`, and run `eole train -config eole.yaml`.
# Every key below keeps EOLE's IDs equal to the tokenizer's: change none of them.
"""
_PROBES = (
    "Zwei  Männer\tüberqueren die Straße,\u00a0um 10:45 Uhr – „schnell“!",
    unicodedata.normalize("NFD", "L'ÉTÉ à Zürich, Việt Nam, 한국어"),
    "ΟΔΟΣ İstanbul Съешь ﬁn ２０ ｶﾞ",
    "好，走吗？ 今日は。 น้ำดื่ม किताब क़लम مُدَرِّس 🦊🦊",
    "type <eos> or <pad> or <0x41> here",
)


def export_eole(
    tokenizer: AnyTokenizer,
    folder: str | os.PathLike[str],
    *,
    src: Texts | None = None,
    tgt: Texts | None = None,
    counts: bool = True,
) -> Path:
    """Write the folder, and return the path of its `eole.yaml`.

    Token frequencies are those of training, or else counted on `src` and `tgt` (sentences or
    `Path`s). `counts=False` writes token-only vocabularies.
    """
    texts = {side: text for side, text in (("src", src), ("tgt", tgt)) if text is not None}
    return export(data_of(tokenizer), Path(folder), as_corpora(texts), counts=counts)


def export(
    data: TokenizerData,
    folder: Path,
    sources: Sequence[Corpus],
    *,
    counts: bool,
    progress: bool = False,
) -> Path:
    if sources and not counts:
        raise UsageError("There is text to count, but counts are turned off. Drop one of the two.")
    joint = data.separate_target is None
    stems = {role: "joint" if joint else role for role in ROLES}
    vocabularies = {stem: data.of(side) for side, stem in stems.items()}
    settings = {stem: _reproducible(vocabulary) for stem, vocabulary in vocabularies.items()}
    sides = count_words(sources, progress=progress)

    files = {}
    for stem, vocabulary in vocabularies.items():
        tokens = tokens_of(vocabulary.backend)
        text = [counted for side, counted in sides.items() if stem in ("joint", side)]
        pieces = tuple(to_piece(token, settings[stem]) for token in tokens)
        vocab = Vocab(pieces, _frequencies(vocabulary, settings[stem], text) if counts else None)
        # SentencePiece fuses a run of unknown characters into one piece. As pieces of the model
        # they stay apart, and since the vocabulary lacks them, EOLE makes each one `<unk>`.
        fillers = () if settings[stem].byte_fallback else characters()
        model = build_model(settings[stem], tokens, merges_of(vocabulary.backend), fillers)
        _check(vocabulary, vocab, model)
        files[f"{stem}.vocab"] = vocab_bytes(vocab, str(folder / f"{stem}.vocab"))
        files[f"{stem}.model"] = model
    if data.template == "eos":
        warn(
            "source_eos cannot be exported: EOLE ends only the target with <eos>. "
            "Every other ID is the same."
        )

    config = _config(data, folder.resolve(), stems)
    files[CONFIG] = (_HEADER + yaml.safe_dump(config, sort_keys=False, allow_unicode=True)).encode()
    write_files(folder, files)
    return folder / CONFIG


def _reproducible(vocabulary: Vocabulary) -> TextSettings:
    backend = vocabulary.backend
    settings = recognise(backend)
    if settings is None:
        raise MtvocabError(
            f"EOLE cannot be given this pipeline: a {type(backend.model).__name__} model with the "
            f"normaliser {quote(describe(backend.normalizer), 160)} and the pre-tokenizer "
            f"{quote(describe(backend.pre_tokenizer), 160)}. Export a tokenizer that mtvocab "
            "trained; for one imported from EOLE, keep using the files it came from."
        )
    added = {token.content for token in backend.get_added_tokens_decoder().values()}
    if extra := sorted(added.difference(settings.reserved_tokens)):
        raise MtvocabError(
            f"EOLE cannot reproduce the added tokens {quote(extra)}. "
            "Train with them as language_tags instead."
        )
    return settings


def _frequencies(
    vocabulary: Vocabulary, settings: TextSettings, text: Sequence[LanguageCounts]
) -> tuple[int, ...] | None:
    if text:
        counts = [
            PieceCounts(side.words, settings).token_counts(vocabulary.backend) for side in text
        ]
    elif not (counts := list(vocabulary.token_counts.values())):
        warn("No token frequencies are known, so the vocabulary is token-only. Name text to count.")
        return None
    return tuple(map(sum, zip(*(side.tolist() for side in counts), strict=True)))


def _check(vocabulary: Vocabulary, vocab: Vocab, model: bytes) -> None:
    """Do what EOLE will do, on hard sentences and on every token, and compare with our IDs."""
    words = [
        token.removeprefix(WORD_START).removesuffix(WORD_END)
        for token in tokens_of(vocabulary.backend)
    ]
    if any("\0" in word for word in words):
        warn("SentencePiece cannot hold the NUL character: EOLE will segment it differently.")
    words = [word for word in words if WORD_START not in word and "\0" not in word]
    probes = [*_PROBES, *words, *map(" ".join, itertools.pairwise(words[:1000]))]

    ids = {piece: id_ for id_, piece in enumerate(vocab.tokens)}
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model).encode(probes, out_type=str)
    ours = vocabulary.backend.encode_batch_fast(probes, add_special_tokens=False)
    for probe, pieces, encoding in zip(probes, theirs, ours, strict=True):
        if (found := [ids.get(piece, UNK_ID) for piece in pieces]) != encoding.ids:
            raise MtvocabError(
                f"Nothing was exported: EOLE would encode {quote(probe)} as {found}, not as "
                f"{encoding.ids}. SentencePiece cannot reproduce merges that were edited or "
                "reordered; export a tokenizer that mtvocab trained."
            )


def _config(data: TokenizerData, folder: Path, stems: Mapping[Role, str]) -> dict[str, Any]:
    config: dict[str, Any] = {"share_vocab": data.separate_target is None}
    for side, stem in stems.items():
        config[f"{side}_vocab"] = str(folder / f"{stem}.vocab")
        config[f"{side}_vocab_size"] = data.of(side).backend.get_vocab_size()
        config[f"{side}_words_min_frequency"] = 0
    models = {f"{side}_subword_model": str(folder / f"{s}.model") for side, s in stems.items()}
    return config | {
        "vocab_size_multiple": 1,
        **SPECIAL_ROLES,
        "decoder_start_token": BOS_TOKEN,
        "transforms": ["sentencepiece"],
        "transforms_configs": {"sentencepiece": models},
    }
