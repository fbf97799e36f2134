"""Decides whether a model fits a tokenizer, for `check_model`, `verify` and the exports alike.

It reads only the values of the configs and the shapes of the tensors. So a model in memory and a
model in a folder get the same answer, and the folder needs no torch.
"""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from mtvocab.core.vocabulary import ROLES, Role, TokenizerData
from mtvocab.errors import MtvocabError, quote
from mtvocab.models.files import (
    CONFIG,
    GENERATION_CONFIG,
    Shapes,
    loaded_settings,
    tensor_shapes,
)
from mtvocab.models.token_ids import TABLES, token_ids
from mtvocab.opening import language_codes, stock_ids
from mtvocab.specials import MODEL_TOKEN_IDS, PAD_ID, SPECIAL_TOKENS

MAX_SPARE_ROWS = 1024  # or, beside a stock tokenizer, a hundredth of its tokens if that is more
_MOST_ROWLESS = 4  # as CodeLlama-34b has; more would hide a model that was never resized

_MAY_BE_UNSET = ("bos_token_id", "forced_eos_token_id")
_ENDS_AND_PADS_LABELS = ("eos_token_id", "pad_token_id")
_NAME_SPECIALS = ("decoder_start_token_id", "forced_eos_token_id")
_SIDES: dict[Role, str] = {"src": "source", "tgt": "target"}

# How `transformers` names the tensors that have a row for each token.
_OUTPUT_LAYER = r"lm_head|lm_head\.decoder|predictions\.decoder|embed_out"
_EMBEDDING = r"shared|embed_tokens|word_embeddings|wte|embed_in"
_TOKEN_TENSOR = re.compile(rf"(?:^|\.)(?:{_EMBEDDING}|(?P<output>{_OUTPUT_LAYER}))\.weight$")

_STARTS_FROM_EOS = "starts its decoder from <eos> in training, but from <bos> in generation"
_UNFIT_FOR_OUR_TOKENIZERS = {
    "mbart": f"MBart {_STARTS_FROM_EOS}",
    "plbart": f"PLBart {_STARTS_FROM_EOS}",
    "fsmt": "FSMT hides the embeddings of its encoder and decoder, so they cannot be checked",
}


@dataclass(frozen=True)
class Needs:
    """Describes what a tokenizer needs of a model."""

    sizes: Mapping[Role, int]
    separate: bool  # whether source and target have vocabularies of their own
    token_ids: Mapping[str, int]  # by the name of the setting, such as `pad_token_id`
    encoder_decoder: bool = False
    # These two are for a stock tokenizer, whose model has more freedom than a model of ours.
    special_ids: frozenset[int] | None = None
    rowless: int = 0  # how many of the last tokens can do without a row
    forces_language: bool = False  # whether `forced_bos_token_id` names the target's language

    @classmethod
    def of(cls, data: TokenizerData) -> Self:
        """Return the needs of one of our own tokenizers."""
        sizes = {role: data.of(role).backend.get_vocab_size() for role in ROLES}
        return cls(sizes, data.separate_target is not None, MODEL_TOKEN_IDS, data.is_pair)

    @classmethod
    def of_stock(cls, tokenizer: Any) -> Self:
        """Return the needs of a tokenizer of `transformers`."""
        size = max(stock_ids(tokenizer).values()) + 1
        separate = bool(getattr(tokenizer, "separate_vocabs", False))  # only Marian's has it
        sizes: dict[Role, int] = {"src": size, "tgt": size}
        if separate:
            sizes["tgt"] = max(tokenizer.target_encoder.values()) + 1
        roles = {key: getattr(tokenizer, key) for key in ("bos_token_id", *_ENDS_AND_PADS_LABELS)}
        ids = {key: id_ for key, id_ in roles.items() if id_ is not None}
        codes = language_codes(tokenizer).values()
        special = frozenset([*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder, *codes])
        forces = hasattr(tokenizer, "src_lang")
        # A model can lack rows for last tokens that it never sees, as Bart for summaries does for
        # <mask>, and Gemma 3 1B for the placeholder of images. A language code it does see.
        marked = {id_ for id_, token in tokenizer.added_tokens_decoder.items() if token.special}
        unseen = {tokenizer.mask_token_id} if forces else marked - {*ids.values()}
        last = itertools.takewhile(unseen.__contains__, range(size - 1, -1, -1))
        rowless = min(len(list(last)), _MOST_ROWLESS)
        return cls(
            sizes, separate, ids, special_ids=special, rowless=rowless, forces_language=forces
        )

    @property
    def ours(self) -> bool:
        """Whether the tokenizer is of one of our own classes."""
        return self.special_ids is None


@dataclass(frozen=True)
class ModelFacts:
    """Holds a model's settings and tensor shapes, which are all that `problems` looks at."""

    settings: Mapping[str, Mapping[str, Any]]  # by the name of their file
    shapes: Shapes
    padding_rows: Mapping[str, int] = field(default_factory=dict)  # those other than 0

    @classmethod
    def of(cls, model: Any) -> Self:
        """Return the facts of a model in memory."""
        if not hasattr(model, "config") or not hasattr(model, "named_modules"):
            raise MtvocabError(f"Expected a model of `transformers`, not a {type(model).__name__}.")
        settings = {CONFIG: model.config.to_dict()}
        if getattr(model, "generation_config", None) is not None:
            settings[GENERATION_CONFIG] = vars(model.generation_config)
        shapes = {name: tuple(tensor.shape) for name, tensor in model.named_parameters()}
        shapes |= {name: tuple(tensor.shape) for name, tensor in model.named_buffers()}
        padding = {
            name: layer.padding_idx
            for name, layer in model.named_modules()
            if _TOKEN_TENSOR.search(f"{name}.weight") and getattr(layer, "padding_idx", None)
        }
        return cls(settings, shapes, padding)

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        """Return the facts that the model in `folder` would have, without loading its weights."""
        return cls(loaded_settings(folder), tensor_shapes(folder))

    @property
    def config(self) -> Mapping[str, Any]:
        """The values of the model's main config."""
        return self.settings.get(CONFIG, {})

    @property
    def rows(self) -> dict[str, tuple[int, Role]]:
        """The rows of each embedding and output layer, with the side that they belong to."""
        return {
            name: (shape[0], "tgt" if match["output"] or "decoder." in name else "src")
            for name, shape in self.shapes.items()
            if shape and (match := _TOKEN_TENSOR.search(name))
        }


class Problem(NamedTuple):
    """Describes one way in which a model does not fit."""

    text: str  # a clause, without a full stop
    file: str | None = None  # the config that is at fault; `None` if the weights are
    key: str | None = None

    def __str__(self) -> str:
        return f"{Path(self.file).stem}.{self.text}" if self.file and self.key else self.text


def has_two_embeddings(config: Mapping[str, Any]) -> bool:
    """Say whether a model with this config can have other tokens on each side.

    Tensors cannot tell: with `tie_word_embeddings=False` they are apart, yet have one size.
    """
    if config.get("model_type") == "marian":
        return config.get("share_encoder_decoder_embeddings") is False
    return all(isinstance(config.get(part), Mapping) for part in ("encoder", "decoder"))


def problems(facts: ModelFacts, needs: Needs) -> list[Problem]:
    """Return every way in which the model does not fit. An empty list means that it fits."""
    return [
        *_architecture_problems(facts, needs),
        *(p for file in facts.settings for p in _id_problems(facts, file, needs)),
        *_size_problems(facts, needs),
    ]


def require_fit(model: Any, needs: Needs, remedy: str, whose: str = "this tokenizer") -> None:
    """Raise an error that lists every way in which `model` does not fit."""
    if found := problems(ModelFacts.of(model), needs):
        lines = [f"The model does not fit {whose}:", *(f"- {problem}" for problem in found), remedy]
        raise MtvocabError("\n".join(lines))


def model_config(needs: Needs) -> dict[str, Any]:
    """Return the keywords that make a `MarianConfig` or a `BartConfig` fit."""
    sizes = {"vocab_size": needs.sizes["src"], "decoder_vocab_size": needs.sizes["tgt"]}
    separate = {"share_encoder_decoder_embeddings": False} if needs.separate else {}
    return {**sizes, **needs.token_ids, **separate}


def row_problem(name: str, rows: int, role: Role, needs: Needs) -> Problem | None:
    """Return what is wrong with a layer of `rows` rows, if anything is.

    Spare rows are allowed. But they are also the only sign that a model belongs to a larger
    vocabulary, so for our own tokenizers they must round the size up to a multiple of a power of
    two, as `pad_to_multiple_of` does.
    """
    tokens = needs.sizes[role]
    largest_power_of_two = rows & -rows
    most_spare = min(largest_power_of_two - 1, MAX_SPARE_ROWS)
    most_spare = most_spare if needs.ours else max(MAX_SPARE_ROWS, tokens // 100)
    if -needs.rowless <= rows - tokens <= most_spare:
        return None
    side = f"{_SIDES[role]} " if needs.separate else ""
    return Problem(f"{name} has {rows:,} rows for {tokens:,} {side}tokens")


def _architecture_problems(facts: ModelFacts, needs: Needs) -> Iterator[Problem]:
    """Find what the kind of model rules out, whatever its sizes and IDs."""
    config, kind = facts.config, facts.config.get("model_type")
    if needs.encoder_decoder and not config.get("is_encoder_decoder"):
        yield Problem(f"a {kind} model is no encoder-decoder, which translation needs", CONFIG)
    elif needs.ours and kind in _UNFIT_FOR_OUR_TOKENIZERS:
        yield Problem(f"{_UNFIT_FOR_OUR_TOKENIZERS[kind]}. Use Marian or Bart", CONFIG)
    elif needs.separate and not has_two_embeddings(config):
        text = (
            "encoder and decoder share one embedding, but the vocabularies are separate (Bart "
            "always shares it; use Marian, with share_encoder_decoder_embeddings=False)"
        )
        yield Problem(text, CONFIG)
    # An embedding never learns the row that it was built to pad with.
    if needs.ours:
        for name, row in facts.padding_rows.items():
            yield Problem(f"{name} pads with row {row}, but should with {PAD_ID}")


def _id_problems(facts: ModelFacts, file: str, needs: Needs) -> Iterator[Problem]:
    """Find the token IDs in one config that are wrong, out of range or of the wrong kind."""
    settings, translates = facts.settings[file], bool(facts.config.get("is_encoder_decoder"))
    reasons: dict[str, str] = {}  # by key, so that each setting is named once
    for key, wanted in needs.token_ids.items():
        found = settings.get(key)
        if found is None and (file, key) == (GENERATION_CONFIG, "decoder_start_token_id"):
            found = settings.get("bos_token_id")  # from which `generate` then starts
        may_be_unset = key in _MAY_BE_UNSET or not (needs.ours and translates)
        must_be_equal = needs.ours or (translates and key in _ENDS_AND_PADS_LABELS)
        if found is None and may_be_unset:
            continue
        among_others = not needs.ours and isinstance(found, list) and wanted in found
        if must_be_equal and found not in (wanted, [wanted]) and not among_others:
            reasons[key] = f"not {wanted}"
    held = list(token_ids(settings))
    must_be_special = {*needs.token_ids, *_NAME_SPECIALS}
    if needs.forces_language:
        must_be_special |= {"forced_bos_token_id", *TABLES}
    # Beside a special end, a model may also stop at an ordinary token, such as a line feed.
    if any(key == "eos_token_id" and id_ in (needs.special_ids or ()) for key, id_ in held):
        must_be_special.discard("eos_token_id")
    for key, id_ in held:
        size = needs.sizes["src" if key.startswith("encoder.") else "tgt"]
        names_a_special = key in must_be_special
        if id_ >= size or (id_ < 0 and needs.ours):
            reasons.setdefault(key, f"but {id_} is none of the {size:,} token IDs")
        elif needs.ours and key == "forced_bos_token_id" and id_ < len(SPECIAL_TOKENS):
            reasons.setdefault(key, "which no label starts with: unset it")
        elif needs.special_ids and names_a_special and id_ >= 0 and id_ not in needs.special_ids:
            reasons.setdefault(key, f"but {id_} is an ordinary token, not a special one")
    for key, reason in reasons.items():
        value: Any = settings
        for name in key.split("."):
            value = value.get(name)
        yield Problem(f"{key} is {quote(value)}, {reason}", file, key)


def _size_problems(facts: ModelFacts, needs: Needs) -> Iterator[Problem]:
    """Hold the weights against the tokenizer, and the config against the weights."""
    wrong = [row_problem(name, *rows, needs) for name, rows in facts.rows.items()]
    yield from filter(None, wrong)
    written = [rows for rows, side in facts.rows.values() if side == "tgt"]
    written = written or [rows for rows, _ in facts.rows.values()]
    if (bias := facts.shapes.get("final_logits_bias")) and written and bias[-1] != written[0]:
        yield Problem(f"final_logits_bias has {bias[-1]:,} values for {written[0]:,} rows")
    keys: dict[str, Role] = {"vocab_size": "src"}
    if has_two_embeddings(facts.config):
        keys["decoder_vocab_size"] = "tgt"
    for key, role in keys.items():
        if not isinstance(size := facts.config.get(key), int):
            continue
        stored = [rows for rows, side in facts.rows.values() if side == role]
        if stored and size != stored[0] and not any(wrong):
            yield Problem(f"{key} is {size}, not {stored[0]}, as in the weights", CONFIG, key)
        elif not stored and row_problem(key, size, role, needs):
            yield Problem(f"{key} is {size}, not {needs.sizes[role]}", CONFIG, key)
