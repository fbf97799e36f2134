"""Opens a path as one of our tokenizers, if every token in it can keep its ID.

That holds for our own folder, for a BPE `tokenizer.json` whose first four tokens play the roles of
our specials, and for the JSON that pure-Python BPE tokenizers save.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from tokenizers import Regex, Tokenizer, decoders, normalizers, pre_tokenizers

from mtvocab._support.files import format_of, read_json
from mtvocab.core import folder
from mtvocab.core.backend import Merge, describe, merges_of
from mtvocab.core.folder import parse_backend
from mtvocab.core.pipeline import bpe_model, end_symbol_steps
from mtvocab.core.standard import Framing, standardise
from mtvocab.core.vocabulary import TokenizerData, Vocabulary, renumbered
from mtvocab.errors import MtvocabError, damaged, quote, warn, who_takes_any_tokenizer
from mtvocab.formats.paths import PathKind, config_beside, is_json, kind_of, kind_of_json, main_file
from mtvocab.formats.stock_folder import load_without_tokenizer_json
from mtvocab.formats.token_lists import (
    SPELLINGS,
    pieces_in,
    require_distinct_ids,
    without_special_merges,
)
from mtvocab.settings import MAX_VOCAB_SIZE, SWITCHED_OFF, Settings
from mtvocab.specials import END_SYMBOL, SPECIAL_TOKENS, UNK_ID, WORD_END

_USE_IMPORT = "`mtvocab import` or import_tokenizer converts the files of other toolkits."
_ENCODERS = {
    PathKind.CHECKPOINT: "transformers' own AutoTokenizer",
    PathKind.SENTENCEPIECE: "SentencePiece itself",
}

_CASED = r"[\p{Lu}\p{Ll}\p{Lt}]"


class ForeignTokenizerError(MtvocabError):
    """Raised for somebody else's tokenizer, which our classes could hold only under other IDs."""


def load(path: Path) -> TokenizerData:
    """Open our folder, a BPE `tokenizer.json`, or the JSON of a pure-Python tokenizer.

    Somebody else's tokenizer that cannot be opened raises `ForeignTokenizerError`.
    """
    file = main_file(path)
    config = config_beside(file)
    if "mtvocab" in config and file.exists():
        return folder.read_folder(file.parent, config)
    if "mtvocab" in config and config.get("tokenizer_class") == folder.MARIAN_CLASS:
        return load_without_tokenizer_json(file.parent, config)
    _require_json(path, file)

    content = read_json(file)
    if kind_of_json(content) is PathKind.PLAIN_JSON:
        return TokenizerData(_convert_plain(content, file), None, Framing("bare"), is_pair=False)
    if kind_of_json(content) is not PathKind.TOKENIZER_JSON:
        raise MtvocabError(
            f"{file}: a foreign file: JSON, but not a tokenizer's ({quote(content, 60)}). "
            "Give a tokenizer.json, or a file with the keys token_to_id and merges. " + _USE_IMPORT
        )
    try:
        data = TokenizerData(_adopt(content, file), options=folder.hf_options(config))
    except ForeignTokenizerError:
        if file.name == folder.TOKENIZER and kind_of(file.parent) is PathKind.CHECKPOINT:
            raise _use_as_it_is(file.parent, PathKind.CHECKPOINT) from None
        raise
    return folder.with_framing_of_file(data, content, file)


def _require_json(path: Path, file: Path) -> None:
    """Refuse a `path` whose main `file` is missing or is not JSON, and say what it is instead."""
    is_pipe = file.exists() and not file.is_file()
    if is_pipe or (file.is_file() and (format_of(file) == ".json" or is_json(file))):
        return
    if (kind := kind_of(path)) in _ENCODERS:
        raise _use_as_it_is(path, kind)
    if file.exists():
        raise MtvocabError(f"{file}: a foreign file: not JSON, so not a tokenizer's. {_USE_IMPORT}")
    raise MtvocabError(
        f"{file}: no such file, so there is no tokenizer to load. Give a folder that `save` or "
        f"`mtvocab train` wrote, or a tokenizer's .json file. {_USE_IMPORT}"
    )


def _use_as_it_is(path: Path, kind: PathKind) -> ForeignTokenizerError:
    return ForeignTokenizerError(
        f"{path}: is {kind.value}, with its own special tokens and IDs, so mtvocab's tokenizer "
        f"classes do not open it. To encode text, use {_ENCODERS[kind]}. "
        + who_takes_any_tokenizer()
    )


def _adopt(spec: dict[str, Any], path: Path) -> Vocabulary:
    """Return the tokenizer that `spec` describes, with our spellings for its first four tokens."""
    backend = parse_backend(spec, path)
    model = describe(backend.model)
    vocab = backend.get_vocab()
    # Models of other kinds are ours only if they were imported here and then saved alone.
    has_our_specials = all(vocab.get(token) == id_ for id_, token in enumerate(SPECIAL_TOKENS))
    if model["type"] != "BPE" and not has_our_specials:
        raise _foreign(path, f"its model is {model['type']}, not BPE")
    names = _special_names(vocab, path)
    if sorted(vocab.values()) != list(range(len(vocab))):
        raise _foreign(path, "its IDs have gaps")
    if model["type"] == "BPE":
        prefix = model["continuing_subword_prefix"] or ""
        merges = without_special_merges(merges_of(backend), names, prefix)
        model["vocab"] = {names.get(token, token): id_ for token, id_ in model["vocab"].items()}
        model["merges"] = merges
        model["unk_token"] = names.get(model["unk_token"], model["unk_token"])
        added = [
            token | {"content": names[token["content"]], "special": True}
            if token["content"] in names
            else token
            for token in spec.get("added_tokens", [])
        ]
        backend = parse_backend(spec | {"model": model, "added_tokens": added}, path)
    return Vocabulary(standardise(backend))


def _special_names(vocab: Mapping[str, int], path: Path) -> dict[str, str]:
    """Map the file's first four tokens to our spellings. They must play our four roles."""
    by_id = {id_: token for token, id_ in vocab.items() if id_ < len(SPECIAL_TOKENS)}
    first = [by_id.get(id_, "") for id_ in range(len(SPECIAL_TOKENS))]
    for id_, (token, ours) in enumerate(zip(first, SPECIAL_TOKENS, strict=True)):
        if token.lower() not in SPELLINGS[id_] or vocab.get(ours, id_) != id_:
            raise _foreign(
                path,
                f"IDs 0 to 3 are {first}, but they must be padding, unknown, start and end, as in "
                f"{list(SPECIAL_TOKENS)}",
            )
    return dict(zip(first, SPECIAL_TOKENS, strict=True))


def _foreign(path: Path, reason: str) -> ForeignTokenizerError:
    return ForeignTokenizerError(
        f"{path}: a foreign tokenizer: {reason}. `mtvocab import` or import_tokenizer renumbers "
        "it, and keeps its IDs as original_ids."
    )


class _PlainJson(BaseModel, defer_build=True):
    """Lists the keys of a pure-Python tokenizer's JSON file."""

    vocab_size: int = 0
    min_frequency: int = Field(2, ge=0)
    token_to_id: dict[str, int]
    merges: list[Merge]


def _convert_plain(content: dict[str, Any], path: Path) -> Vocabulary:
    """Return the tokenizer that gives every text the IDs which the file's own program gave it.

    Such programs lowercase, split at whitespace, end each word with `</w>`, apply the merges in
    order, and only then look pieces up. `tokenizers` needs an ID for every piece on the way, so
    those are appended.
    """
    file = _validate(content, path)
    names = _special_names(file.token_to_id, path)
    ids = {names.get(token, token): id_ for token, id_ in file.token_to_id.items()}
    merges = without_special_merges(file.merges, names)

    # Some programs make `</w>` a symbol of its own; others join it to the last character.
    standalone = any(WORD_END in merge for merge in merges) or (
        WORD_END in ids and not any(right.endswith(WORD_END) for _, right in merges)
    )
    end = END_SYMBOL if standalone else WORD_END

    def spell(token: str) -> str:
        return token.removesuffix(WORD_END) + end if token.endswith(WORD_END) else token

    by_id = {id_: spell(token) for token, id_ in ids.items()}
    tokens = [by_id.get(id_, f"<unused {id_}>") for id_ in range(max(by_id) + 1)]
    merges = _applicable([(spell(left), spell(right)) for left, right in merges])
    needed = [*pieces_in(merges), end] if standalone else pieces_in(merges)
    known = set(tokens)
    added = [piece for piece in dict.fromkeys(needed) if piece not in known]
    if added:
        warn(
            f"The vocabulary grew from {len(tokens):,} to {len(tokens) + len(added):,} "
            "tokens, because the merges use pieces that token_to_id lacks. Every old token keeps "
            "its ID; embeddings[tok.original_ids] fits an old checkpoint to the new size."
        )

    options = {} if standalone else {"end_of_word_suffix": WORD_END}
    backend = Tokenizer(bpe_model(tokens + added, merges, **options))
    backend.normalizer = _normalizer(standalone)
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.decoder = decoders.BPEDecoder(end)
    settings = Settings(
        vocab_size=min(max(file.vocab_size, len(tokens), len(SPECIAL_TOKENS) + 1), MAX_VOCAB_SIZE),
        min_frequency=file.min_frequency,
        lowercase=True,
        unicode_form="none",
        word_marker="suffix",
        **SWITCHED_OFF,
    )
    old_ids = [*range(len(tokens)), *[UNK_ID] * len(added)]
    note = "Converted from the JSON of a pure-Python tokenizer."
    return replace(
        renumbered(standardise(backend), old_ids, {}), note=note, settings=settings.resolved()
    )


def _applicable(merges: list[Merge]) -> list[Merge]:
    """Return the merges that can apply when each is tried once, in order.

    `tokenizers` would go back for the others, and so cut words differently.

    >>> _applicable([("ab", "c"), ("a", "b"), ("a", "b"), ("ab", "d</w>")])
    [('a', 'b'), ('ab', 'd</w>')]
    """
    made: set[str] = set()
    kept: dict[Merge, None] = {}
    for merge in merges:
        if all(piece in made or len(piece.removesuffix(WORD_END)) == 1 for piece in merge):
            kept[merge] = None
            made.add("".join(merge))
    return list(kept)


def _validate(content: dict[str, Any], path: Path) -> _PlainJson:
    try:
        file = _PlainJson.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise damaged(
            path, f"at {place}, {quote(problem['input'], 40)}: {problem['msg']}"
        ) from None
    require_distinct_ids(file.token_to_id, path)
    return file


def _normalizer(standalone: bool) -> Any:
    """Build the normaliser that does what Python's `lower` and `split` do."""
    steps: list[Any] = [
        # Python's `lower` knows the final sigma, and its `split` takes four more separators.
        normalizers.Replace(Regex(f"(?<={_CASED})Σ(?!{_CASED})"), "ς"),
        normalizers.Lowercase(),
        normalizers.Replace(Regex(r"[\x1c-\x1f]"), " "),
    ]
    return normalizers.Sequence(steps + end_symbol_steps() if standalone else steps)
