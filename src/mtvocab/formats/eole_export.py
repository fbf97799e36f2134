"""A folder from which EOLE trains with our IDs: vocabulary, SentencePiece model and `eole.yaml`."""

import itertools
import os
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sentencepiece
import yaml

from mtvocab.atomic import write_files
from mtvocab.bundle import Bundle, Saved, Tokenizing, saved_from
from mtvocab.corpus.inputs import Texts, as_sources
from mtvocab.corpus.sources import Source
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.formats.eole_vocab import vocab_bytes
from mtvocab.formats.sentencepiece_export import build_model, to_piece
from mtvocab.pipeline import describe, merges_of, recognise, tokens_of
from mtvocab.settings import Settings
from mtvocab.specials import BOS_TOKEN, SPECIAL_ROLES, UNK_ID, WORD_END, WORD_START
from mtvocab.training.counting import SideCounts, count_words
from mtvocab.training.pieces import PieceCounts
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
    tokenizer: Tokenizing,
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
    return export(saved_from(tokenizer), Path(folder), as_sources(texts), counts=counts)


def export(
    saved: Saved, folder: Path, sources: Sequence[Source], *, counts: bool, progress: bool = False
) -> Path:
    if sources and not counts:
        raise UsageError("There is text to count, but counts are turned off. Drop one of the two.")
    joint = saved.separate_target is None
    stems = {"src": "joint", "tgt": "joint"} if joint else {"src": "src", "tgt": "tgt"}
    bundles = {stem: saved.side(side) for side, stem in stems.items()}
    settings = {stem: _reproducible(bundle) for stem, bundle in bundles.items()}
    sides = count_words(sources, progress=progress)

    files = {}
    for stem, bundle in bundles.items():
        tokens = tokens_of(bundle.backend)
        text = [counted for side, counted in sides.items() if stems[side] == stem]
        pieces = tuple(to_piece(token, settings[stem]) for token in tokens)
        vocab = Vocab(pieces, _frequencies(bundle, settings[stem], text) if counts else None)
        model = build_model(settings[stem], tokens, merges_of(bundle.backend))
        _check(bundle, vocab, model)
        files[f"{stem}.vocab"] = vocab_bytes(vocab, str(folder / f"{stem}.vocab"))
        files[f"{stem}.model"] = model
    if saved.framing == "eos":
        warn(
            "source_eos cannot be exported: EOLE ends only the target with <eos>. "
            "Every other ID is the same."
        )

    config = _config(saved, folder.resolve(), stems)
    files[CONFIG] = (_HEADER + yaml.safe_dump(config, sort_keys=False, allow_unicode=True)).encode()
    write_files(folder, files)
    return folder / CONFIG


def _reproducible(bundle: Bundle) -> Settings:
    backend = bundle.backend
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
    bundle: Bundle, settings: Settings, text: Sequence[SideCounts]
) -> tuple[int, ...] | None:
    if text:
        counts = [PieceCounts(side.words, settings).token_counts(bundle.backend) for side in text]
    elif not (counts := list(bundle.token_counts.values())):
        warn("No token frequencies are known, so the vocabulary is token-only. Name text to count.")
        return None
    return tuple(map(sum, zip(*(side.tolist() for side in counts), strict=True)))


def _check(bundle: Bundle, vocab: Vocab, model: bytes) -> None:
    """Do what EOLE will do, on hard sentences and on every token, and compare with our IDs."""
    words = [
        token.removeprefix(WORD_START).removesuffix(WORD_END) for token in tokens_of(bundle.backend)
    ]
    if any("\0" in word for word in words):
        warn("SentencePiece cannot hold the NUL character: EOLE will segment it differently.")
    words = [word for word in words if WORD_START not in word and "\0" not in word]
    probes = [*_PROBES, *words, *map(" ".join, itertools.pairwise(words[:1000]))]

    ids = {piece: id_ for id_, piece in enumerate(vocab.tokens)}
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model).encode(probes, out_type=str)
    ours = bundle.backend.encode_batch_fast(probes, add_special_tokens=False)
    for probe, pieces, encoding in zip(probes, theirs, ours, strict=True):
        if (found := [ids.get(piece, UNK_ID) for piece in pieces]) != encoding.ids:
            raise MtvocabError(
                f"Nothing was exported: EOLE would encode {quote(probe)} as {found}, not as "
                f"{encoding.ids}. SentencePiece cannot reproduce merges that were edited or "
                "reordered; export a tokenizer that mtvocab trained."
            )


def _config(saved: Saved, folder: Path, stems: Mapping[str, str]) -> dict[str, Any]:
    config: dict[str, Any] = {"share_vocab": saved.separate_target is None}
    for side, stem in stems.items():
        config[f"{side}_vocab"] = str(folder / f"{stem}.vocab")
        config[f"{side}_vocab_size"] = saved.side(side).backend.get_vocab_size()
        config[f"{side}_words_min_frequency"] = 0
    models = {f"{side}_subword_model": str(folder / f"{s}.model") for side, s in stems.items()}
    return config | {
        "vocab_size_multiple": 1,
        **SPECIAL_ROLES,
        "decoder_start_token": BOS_TOKEN,
        "transforms": ["sentencepiece"],
        "transforms_configs": {"sentencepiece": models},
    }
