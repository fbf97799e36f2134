"""The text pipeline: settings in, a `tokenizers.Tokenizer` out, and back again.

This only assembles normaliser, pre-tokenizer, model and decoder. It learns nothing.
"""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any, Literal

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from tokenizers.processors import TemplateProcessing

from mtvocab.errors import UsageError
from mtvocab.settings import Settings
from mtvocab.specials import (
    BOS_ID,
    BOS_TOKEN,
    END_SYMBOL,
    EOS_ID,
    EOS_TOKEN,
    ESCAPE,
    SPECIAL_TOKENS,
    UNK_TOKEN,
    WORD_END,
    WORD_START,
)

Merge = tuple[str, str]
Framing = Literal["bos_eos", "eos", "bare"]

_TEMPLATES: dict[Framing, tuple[str, str]] = {
    "bos_eos": ("<bos> $A <eos>", "<bos> $A <eos> $B:1 <eos>:1"),
    "eos": ("$A <eos>", "$A <eos> $B:1 <eos>:1"),
    "bare": ("$A", "$A $B:1"),
}
# Marks count as letters, or Hindi and Thai would be cut at every vowel sign.
_CHARACTER_CLASSES = r"▁?[\p{L}\p{M}]+|▁?\p{N}+|▁?[^\p{L}\p{M}\p{N}▁]+"


def build_backend(
    settings: Settings, tokens: Sequence[str] = SPECIAL_TOKENS, merges: Sequence[Merge] = ()
) -> Tokenizer:
    """Assemble a tokenizer from its tokens, in ID order, and its merges.

    >>> tokens = [*SPECIAL_TOKENS, "▁", "a", "b", "▁a"]
    >>> build_backend(Settings(), tokens, [("▁", "a")]).encode("ab?").tokens
    ['<bos>', '▁a', 'b', '<unk>', '<eos>']
    """
    suffix = settings.word_marker == "suffix"
    backend = Tokenizer(
        bpe_model(
            tokens,
            merges,
            byte_fallback=settings.byte_fallback,
            **({"end_of_word_suffix": WORD_END} if suffix else {}),
        )
    )
    backend.normalizer = build_normalizer(settings)
    backend.pre_tokenizer = build_pre_tokenizer(settings)
    backend.decoder = _build_decoder(settings)
    finish(backend)
    # Ordinary added tokens: `split_special_tokens` would break up special ones.
    backend.add_tokens(
        [AddedToken(tag, single_word=True, normalized=False) for tag in settings.language_tags]
    )
    return backend


def bpe_model(tokens: Sequence[str], merges: Sequence[Merge], **options: Any) -> models.BPE:
    vocab = {token: id_ for id_, token in enumerate(tokens)}
    return models.BPE(vocab, list(merges), unk_token=UNK_TOKEN, **options)


def build_normalizer(settings: Settings) -> Any:
    forms = {"nfc": normalizers.NFC, "nfkc": normalizers.NFKC}
    steps: list[Any] = [forms[settings.unicode_form]()] if settings.unicode_form in forms else []
    if settings.lowercase:
        steps.append(normalizers.Lowercase())
    return normalizers.Sequence(steps) if steps else None


def end_symbol_steps() -> list[Any]:
    """Normalisers that end each word with `END_SYMBOL`."""
    return [
        normalizers.Replace(END_SYMBOL, ESCAPE),
        normalizers.Replace(Regex(r"(?<=\S)(?!\S)"), END_SYMBOL),
    ]


def build_pre_tokenizer(settings: Settings) -> Any:
    steps: list[Any] = [pre_tokenizers.WhitespaceSplit()]
    if settings.word_marker == "prefix":
        steps.append(pre_tokenizers.Metaspace(WORD_START))
    if settings.splits_punctuation:
        steps.append(pre_tokenizers.Split(Regex(_CHARACTER_CLASSES), "isolated"))
    return pre_tokenizers.Sequence(steps)


def _build_decoder(settings: Settings) -> Any:
    suffix = settings.word_marker == "suffix"
    # A tag swallows the space beside it, so it is decoded as if it had a word marker.
    steps: list[Any] = [
        decoders.Replace(
            Regex(f"^{re.escape(tag)}$"), tag + WORD_END if suffix else WORD_START + tag
        )
        for tag in settings.language_tags
    ]
    if settings.byte_fallback:
        steps.append(decoders.ByteFallback())
    steps.append(decoders.BPEDecoder(WORD_END) if suffix else decoders.Metaspace(WORD_START))
    return decoders.Sequence(steps)


def finish(backend: Tokenizer, framing: Framing = "bos_eos") -> Tokenizer:
    """Give `backend`, in place, what all of ours share: the specials, a framing, no call state."""
    backend.add_special_tokens([AddedToken(token, normalized=False) for token in SPECIAL_TOKENS])
    single, pair = _TEMPLATES[framing]
    backend.post_processor = TemplateProcessing(
        single=single, pair=pair, special_tokens=[(BOS_TOKEN, BOS_ID), (EOS_TOKEN, EOS_ID)]
    )
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = True  # despite the name: "<eos>" in a sentence stays text
    if isinstance(backend.model, models.BPE):
        backend.model.dropout = None
    return backend


def clean_copy(backend: Tokenizer, framing: Framing = "bos_eos") -> Tokenizer:
    """A copy that bears no trace of earlier calls."""
    return finish(Tokenizer.from_str(backend.to_str()), framing)


def describe(component: Any) -> Any:
    """The JSON form of a normaliser, pre-tokenizer, model or decoder."""
    return None if component is None else json.loads(component.__getstate__())


def tokens_of(backend: Tokenizer) -> list[str]:
    """Every token, in ID order."""
    vocab = backend.get_vocab()
    return sorted(vocab, key=vocab.__getitem__)


def merges_of(backend: Tokenizer) -> list[Merge]:
    return [(left, right) for left, right in describe(backend.model).get("merges", [])]


def tags_of(backend: Tokenizer) -> dict[int, str]:
    """The language tags by ID: ordinary added tokens that directly follow the specials."""
    added = backend.get_added_tokens_decoder()
    ids = itertools.takewhile(
        lambda id_: id_ in added and added[id_].single_word and not added[id_].special,
        itertools.count(len(SPECIAL_TOKENS)),
    )
    return {id_: added[id_].content for id_ in ids}


def recognise(backend: Tokenizer) -> Settings | None:
    """The text settings that build this pipeline, or `None` if it is not one of ours.

    >>> recognise(build_backend(Settings(lowercase=True))).lowercase
    True
    """
    model = backend.model
    if not isinstance(model, models.BPE):
        return None
    if model.continuing_subword_prefix or model.fuse_unk or model.ignore_merges:
        return None
    if model.unk_token != UNK_TOKEN or model.end_of_word_suffix not in (None, WORD_END):
        return None
    found = describe(backend.normalizer), describe(backend.pre_tokenizer)
    for form, lowercase, split in itertools.product(("nfc", "nfkc", "none"), *[(False, True)] * 2):
        try:
            settings = Settings.parse(
                {
                    "unicode_form": form,
                    "lowercase": lowercase,
                    "split_punctuation": split,
                    "word_marker": "suffix" if model.end_of_word_suffix else "prefix",
                    "byte_fallback": model.byte_fallback,
                    "language_tags": list(tags_of(backend).values()),
                }
            )
        except UsageError:
            continue
        if found == (describe(build_normalizer(settings)), describe(build_pre_tokenizer(settings))):
            return settings
    return None
