"""The text pipeline: settings in, a `tokenizers.Tokenizer` out, and back again.

This only assembles normaliser, pre-tokenizer, model and decoder. It learns nothing.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from mtvocab.core.backend import Merge, describe, standardise, tags_of
from mtvocab.errors import UsageError
from mtvocab.settings import TextSettings
from mtvocab.specials import (
    END_SYMBOL,
    ESCAPE,
    SPECIAL_TOKENS,
    UNK_TOKEN,
    WORD_END,
    WORD_START,
)

# Marks count as letters, or Hindi and Thai would be cut at every vowel sign.
_CHARACTER_CLASSES = r"▁?[\p{L}\p{M}]+|▁?\p{N}+|▁?[^\p{L}\p{M}\p{N}▁]+"


def build_backend(
    settings: TextSettings, tokens: Sequence[str] = SPECIAL_TOKENS, merges: Sequence[Merge] = ()
) -> Tokenizer:
    """Assemble a tokenizer from its tokens, in ID order, and its merges.

    >>> tokens = [*SPECIAL_TOKENS, "▁", "a", "b", "▁a"]
    >>> build_backend(TextSettings(), tokens, [("▁", "a")]).encode("ab?").tokens
    ['<bos>', '▁a', 'b', '<unk>', '<eos>']
    """
    options = {"end_of_word_suffix": WORD_END} if settings.word_marker == "suffix" else {}
    backend = Tokenizer(bpe_model(tokens, merges, byte_fallback=settings.byte_fallback, **options))
    backend.normalizer = build_normalizer(settings)
    backend.pre_tokenizer = build_pre_tokenizer(settings)
    backend.decoder = _build_decoder(settings)
    standardise(backend)
    # Ordinary added tokens: `split_special_tokens` would break up special ones.
    backend.add_tokens(
        [AddedToken(tag, single_word=True, normalized=False) for tag in settings.language_tags]
    )
    return backend


def bpe_model(tokens: Sequence[str], merges: Sequence[Merge], **options: Any) -> models.BPE:
    vocab = {token: id_ for id_, token in enumerate(tokens)}
    return models.BPE(vocab, list(merges), unk_token=UNK_TOKEN, **options)


def build_normalizer(settings: TextSettings) -> Any:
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


def build_pre_tokenizer(settings: TextSettings) -> Any:
    steps: list[Any] = [pre_tokenizers.WhitespaceSplit()]
    if settings.word_marker == "prefix":
        steps.append(pre_tokenizers.Metaspace(WORD_START))
    if settings.splits_punctuation:
        steps.append(pre_tokenizers.Split(Regex(_CHARACTER_CLASSES), "isolated"))
    return pre_tokenizers.Sequence(steps)


def _build_decoder(settings: TextSettings) -> Any:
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


def recognise(backend: Tokenizer) -> TextSettings | None:
    """The text settings that build this pipeline, or `None` if it is not one of ours.

    >>> recognise(build_backend(TextSettings(lowercase=True))).lowercase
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
    either = (False, True)
    for form, lowercase, split in itertools.product(("nfc", "nfkc", "none"), either, either):
        try:
            settings = TextSettings.parse(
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
