"""Builds a `tokenizers.Tokenizer` from text settings, and recognises the settings of one.

It only assembles normaliser, pre-tokenizer, model and decoder, and learns nothing. Language tags
are ordinary added tokens that the decoder knows by name: `split_special_tokens` would break up
special ones.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from mtvocab.core.backend import (
    Merge,
    any_of,
    component,
    describe,
    steps_of,
    strings_in,
    tags_marked_by,
    tags_of,
)
from mtvocab.core.standard import standardise
from mtvocab.errors import MtvocabError, UsageError, quote
from mtvocab.settings import TextSettings
from mtvocab.specials import (
    END_SYMBOL,
    ESCAPE,
    SPECIAL_TOKENS,
    TYPED_MARKER,
    UNK_TOKEN,
    WORD_END,
    WORD_START,
)

# Marks count as letters, or Hindi and Thai would be cut at every vowel sign.
_LETTER, _DIGIT, _OTHER = r"[\p{L}\p{M}]", r"\p{N}", r"[^\p{L}\p{M}\p{N}▁]"
# With symbols, a piece is first looked up whole. This cuts the "<" off a piece that would
# otherwise be found as a special token or a byte.
_BEFORE_RESERVED = r"<(?=(?:pad|unk|bos|eos|0x[0-9A-F]{2})>)"
# This does the same for language tags: it matches the first character of a piece that spells one.
_BEFORE_TAG = r"\A(?={tags}\z)."
_ASCII_WHITESPACE_RUN = r"[ \t\n\x0B\f\r]+"
_SPACE_THAT_MARKS_NO_WORD = r"\A | \z| (?=▁)"


def build_backend(
    settings: TextSettings, tokens: Sequence[str] = SPECIAL_TOKENS, merges: Sequence[Merge] = ()
) -> Tokenizer:
    """Assemble a tokenizer from its tokens, in ID order, and its merges.

    >>> tokens = [*SPECIAL_TOKENS, "▁", "a", "b", "▁a"]
    >>> build_backend(TextSettings(), tokens, [("▁", "a")]).encode("ab?").tokens
    ['<bos>', '▁a', 'b', '<unk>', '<eos>']
    """
    options: dict[str, Any] = {"byte_fallback": bool(settings.byte_fallback)}
    if settings.word_marker == "suffix":
        options["end_of_word_suffix"] = WORD_END
    # A symbol is a piece of its own, which is looked up whole. Added tokens could not serve: they
    # are cut out before the word marker is set, so the spaces around them would be lost.
    backend = Tokenizer(bpe_model(tokens, merges, ignore_merges=bool(settings.symbols), **options))
    backend.normalizer = _line_normalizer(settings)
    backend.pre_tokenizer = build_pre_tokenizer(settings)
    backend.decoder = _build_decoder(settings)
    add_tags(standardise(backend), settings.language_tags)
    keep_tags_out_of_pieces(backend)
    return backend


def keep_tags_out_of_pieces(backend: Tokenizer) -> None:
    """Make sure that a tag which touches a word stays text, also where pieces are looked up whole.

    In `1>>fr<<` there is no tag, but `split_digits` leaves the piece `>>fr<<`. If a piece can spell
    a tag, the pre-tokenizer gets a last step that cuts it. Call this after adding tags or symbols.
    """
    if not getattr(backend.model, "ignore_merges", False) or not backend.pre_tokenizer:
        return
    steps = [component("pre_tokenizer", step) for step in _splitting_steps(backend)]
    cut = pre_tokenizers.Sequence(steps).pre_tokenize_str
    tags = tags_of(backend).values()
    if whole := [tag for tag in tags if any(tag in piece for piece, _ in cut(tag))]:
        guard = pre_tokenizers.Split(Regex(_BEFORE_TAG.format(tags=any_of(whole))), "isolated")
        backend.pre_tokenizer = pre_tokenizers.Sequence([*steps, guard])


def _splitting_steps(backend: Tokenizer) -> list[dict[str, Any]]:
    """Return the steps of the pre-tokenizer, without the one that cuts tags."""
    start = _BEFORE_TAG.partition("{")[0]
    return [s for s in steps_of(backend.pre_tokenizer) if not _pattern_of(s).startswith(start)]


def _pattern_of(step: dict[str, Any]) -> str:
    return str(step.get("pattern", {}).get("Regex", ""))


def bpe_model(tokens: Sequence[str], merges: Sequence[Merge], **options: Any) -> models.BPE:
    """Build a BPE model with our `<unk>`, from its tokens in ID order and its merges."""
    vocab = {token: id_ for id_, token in enumerate(tokens)}
    return models.BPE(vocab, list(merges), unk_token=UNK_TOKEN, **options)


def build_normalizer(settings: TextSettings) -> Any:
    """Build the normaliser of a word, or return `None` if the text is to stay as it is."""
    forms = {"nfc": normalizers.NFC, "nfkc": normalizers.NFKC}
    steps: list[Any] = [forms[settings.unicode_form]()] if settings.unicode_form in forms else []
    if settings.lowercase:
        steps.append(normalizers.Lowercase())
    if settings.escapes_marker:
        steps.append(escape_marker())
    return normalizers.Sequence(steps) if steps else None


def escape_marker() -> Any:
    """Build the normaliser that keeps a typed ▁ from being taken for the word marker."""
    return normalizers.Replace(WORD_START, TYPED_MARKER)


def restore_marker() -> Any:
    """Build the last step of a decoder, which undoes `escape_marker`."""
    return decoders.Replace(TYPED_MARKER, WORD_START)


def end_symbol_steps() -> list[Any]:
    """Build the normalisers that end each word with `END_SYMBOL`."""
    return [
        normalizers.Replace(END_SYMBOL, ESCAPE),
        normalizers.Replace(Regex(r"(?<=\S)(?!\S)"), END_SYMBOL),
    ]


def one_space_a_word(run: str = _ASCII_WHITESPACE_RUN) -> list[Any]:
    r"""Build the normalisers after which `Metaspace` alone parts words at each match of `run`.

    `WhitespaceSplit` would part them at Unicode spaces too, and `tokenizers` 1.0 loads no other
    pre-tokenizer in front of `Metaspace`.

    >>> normalizers.Sequence(one_space_a_word()).normalize_str(" a \t 1\xa0% ")
    'a 1\xa0%'
    """
    return [
        normalizers.Replace(Regex(run), " "),
        normalizers.Replace(Regex(_SPACE_THAT_MARKS_NO_WORD), ""),
    ]


def _line_normalizer(settings: TextSettings) -> Any:
    """Build the normaliser of a whole line: that of a word, and what parts words, if any does."""
    of_words = build_normalizer(settings)
    if settings.keep_unicode_spaces and settings.word_marker == "prefix":
        steps = [component("normalizer", step) for step in steps_of(of_words)]
        return normalizers.Sequence([*steps, *one_space_a_word()])
    return of_words


def keeps_unicode_spaces(backend: Tokenizer) -> bool:
    """Say whether a pipeline parts words at ASCII whitespace alone, in either of our two ways."""
    first = steps_of(backend.pre_tokenizer)[:1]
    if first == steps_of(pre_tokenizers.Metaspace(WORD_START)):
        return word_normalizers(backend) != steps_of(backend.normalizer)
    return first == steps_of(split_at_ascii_whitespace())


def word_normalizers(backend: Tokenizer) -> list[dict[str, Any]]:
    """Return the steps of the normaliser, without those of `one_space_a_word` at its end."""
    steps, parting = steps_of(backend.normalizer), list(map(describe, one_space_a_word()))
    return steps[: -len(parting)] if steps[-len(parting) :] == parting else steps


def split_at_ascii_whitespace() -> Any:
    """Build a pre-tokenizer step that parts words as `one_space_a_word` does."""
    return pre_tokenizers.Split(Regex(_ASCII_WHITESPACE_RUN), "removed")


def build_pre_tokenizer(settings: TextSettings) -> Any:
    """Build the steps that part a line into words, mark the words, and cut them into pieces."""
    steps: list[Any] = [] if settings.keep_unicode_spaces else [pre_tokenizers.WhitespaceSplit()]
    if settings.word_marker == "prefix":
        steps.append(pre_tokenizers.Metaspace(WORD_START))
    elif settings.keep_unicode_spaces:
        steps.append(split_at_ascii_whitespace())
    if settings.splits_punctuation or settings.split_digits or settings.symbols:
        steps.append(pre_tokenizers.Split(Regex(_piece_pattern(settings)), "isolated"))
    return pre_tokenizers.Sequence(steps)


def _piece_pattern(settings: TextSettings) -> str:
    r"""Return the pattern that matches each piece of a word.

    >>> print(_piece_pattern(TextSettings(split_punctuation=False, split_digits=True)))
    ▁?\P{N}+|\p{N}
    """
    symbol = any_of(settings.symbols)
    anything = "[^ ]" if settings.keep_unicode_spaces else r"\S"

    def run(kind: str) -> str:
        """Match characters of one kind, up to the next symbol."""
        return f"▁?(?:(?!{symbol}){kind})+" if settings.symbols else f"▁?{kind}+"

    if settings.splits_punctuation:
        pieces = [run(_LETTER), _DIGIT if settings.split_digits else run(_DIGIT), run(_OTHER)]
    else:
        pieces = [run(r"\P{N}"), _DIGIT] if settings.split_digits else [run(anything)]
        pieces = [_BEFORE_RESERVED, *pieces] if settings.symbols else pieces
    return "|".join([symbol, *pieces] if settings.symbols else pieces)


def _build_decoder(settings: TextSettings) -> Any:
    steps: list[Any] = [decoders.ByteFallback()] if settings.byte_fallback else []
    suffix = settings.word_marker == "suffix"
    steps.append(decoders.BPEDecoder(WORD_END) if suffix else decoders.Metaspace(WORD_START))
    if settings.escapes_marker:
        steps.append(restore_marker())
    return decoders.Sequence(steps)


def symbols_of(backend: Tokenizer) -> list[str]:
    """Return the symbols in ID order. They are the tokens that the piece pattern starts with."""
    if not getattr(backend.model, "ignore_merges", False):
        return []
    patterns = map(_pattern_of, steps_of(backend.pre_tokenizer))
    found = {s for pattern in patterns if pattern.startswith("(?:") for s in strings_in(pattern)}
    ids = {id_: symbol for symbol in found if (id_ := backend.token_to_id(symbol)) is not None}
    return [ids[id_] for id_ in sorted(ids)]


def recognise(backend: Tokenizer) -> TextSettings | None:
    """Return the text settings that build this pipeline, or `None` if it is not one of ours.

    >>> recognise(build_backend(TextSettings(lowercase=True))).lowercase
    True
    """
    model = backend.model
    if not isinstance(model, models.BPE):
        return None
    symbols = symbols_of(backend)
    if model.continuing_subword_prefix or model.fuse_unk or model.ignore_merges != bool(symbols):
        return None
    if model.unk_token != UNK_TOKEN or model.end_of_word_suffix not in (None, WORD_END):
        return None
    normalizing = [step["type"] for step in steps_of(backend.normalizer)]
    known = {
        "unicode_form": next((f.lower() for f in ("NFC", "NFKC") if f in normalizing), "none"),
        "lowercase": "Lowercase" in normalizing,
        "word_marker": "suffix" if model.end_of_word_suffix else "prefix",
        "byte_fallback": model.byte_fallback,
        "language_tags": list(tags_of(backend).values()),
        "symbols": symbols,
        "keep_unicode_spaces": keeps_unicode_spaces(backend),
        "escapes_marker": describe(escape_marker()) in steps_of(backend.normalizer),
    }
    found = describe(backend.normalizer), _splitting_steps(backend)
    # These two settings show only in the piece pattern, so each combination is built and compared.
    for punctuation, digits in itertools.product((False, True), repeat=2):
        try:
            splitting = {"split_punctuation": punctuation, "split_digits": digits}
            settings = TextSettings.parse(known | splitting)
        except UsageError:
            continue
        if found == (describe(_line_normalizer(settings)), steps_of(build_pre_tokenizer(settings))):
            return settings
    return None


def add_tags(backend: Tokenizer, tags: Sequence[str]) -> None:
    """Make `tags`, which are in the model's vocabulary, language tags."""
    if not tags:
        return
    known = list(dict.fromkeys([*tags_of(backend).values(), *tags]))
    backend.add_tokens([AddedToken(tag, single_word=True, normalized=False) for tag in tags])
    steps = [step for step in steps_of(backend.decoder) if not tags_marked_by(step)]
    by_type = {step["type"]: step for step in steps}
    # A tag swallows the space beside it, so it is decoded as if it had a word marker.
    if "BPEDecoder" in by_type:
        pattern, marker = rf"\A{any_of(known)}\K\z", by_type["BPEDecoder"]["suffix"]
    else:
        pattern, marker = rf"\A(?={any_of(known)}\z)", WORD_START if "Metaspace" in by_type else ""
    # Without a decoder, `tokenizers` puts spaces between the tokens.
    rest = [component("decoder", step) for step in steps] or [decoders.WordPiece(cleanup=False)]
    backend.decoder = decoders.Sequence([decoders.Replace(Regex(pattern), marker), *rest])


def code_of(tag: str) -> str:
    """Return the language that a tag names.

    >>> [code_of(tag) for tag in ("<2fr>", ">>fr<<", "__fr__", "<2zh-Hant>", "fra_Latn")]
    ['fr', 'fr', 'fr', 'zh-Hant', 'fra_Latn']
    """
    return re.sub(r"^[\W_]+2?|[\W_]+$", "", tag)


def find_tag(tags: dict[int, str], language: object) -> int:
    """Return the ID of the one tag for `language`, which is a tag or the code in one."""
    found = [id_ for id_, tag in tags.items() if tag == language]
    found = found or [id_ for id_, tag in tags.items() if code_of(tag) == language]
    if len(found) == 1:
        return found[0]
    if found:
        remedy = f"It could be {' or '.join(tags[id_] for id_ in found)}: give the tag itself."
    elif tags:
        known = ", ".join(f"{code_of(tag)} ({tag})" for tag in tags.values())
        remedy = f"Choose one of {known}, or add its tag with extend."
    else:
        remedy = "This tokenizer has no tags: train with language_tags='auto', or use extend."
    raise MtvocabError(f"{quote(language)} names no single language tag. {remedy}")


def tag_for(backend: Tokenizer, language: str) -> int:
    """Return the ID of the tag that `backend` has for `language`."""
    return find_tag(tags_of(backend), language)
