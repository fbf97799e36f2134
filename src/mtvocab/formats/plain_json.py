"""Converts the JSON that pure-Python BPE tokenizers save.

They lowercase, split at whitespace, end each word with `</w>`, apply the merges in order, and only
then look pieces up. `tokenizers` needs an ID for every piece on the way, so those are appended.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from tokenizers import Regex, Tokenizer, decoders, normalizers, pre_tokenizers

from mtvocab.core.backend import Merge
from mtvocab.core.pipeline import bpe_model, end_symbol_steps
from mtvocab.core.standard import standardise
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import damaged, quote, warn
from mtvocab.formats.listing import Listing, require_distinct_ids
from mtvocab.formats.token_lists import pieces_in, without_special_merges
from mtvocab.formats.tokenizer_json import special_names
from mtvocab.settings import MAX_VOCAB_SIZE, SWITCHED_OFF, Settings
from mtvocab.specials import END_SYMBOL, SPECIAL_TOKENS, WORD_END

_CASED = r"[\p{Lu}\p{Ll}\p{Lt}]"


class _PlainJson(BaseModel, defer_build=True):
    """Lists the keys of a pure-Python tokenizer's JSON file."""

    vocab_size: int = 0
    min_frequency: int = Field(2, ge=0)
    token_to_id: dict[str, int]
    merges: list[Merge]


def convert(content: dict[str, Any], path: Path) -> Vocabulary:
    """Return the tokenizer that gives every text the IDs which the file's own program gave it."""
    file = _validate(content, path)
    names = special_names(file.token_to_id, path)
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
    merges = applicable([(spell(left), spell(right)) for left, right in merges])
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
    rows = {token: id_ for id_, token in enumerate(tokens) if id_ >= len(SPECIAL_TOKENS)}
    listing = Listing(path, "a pure-Python tokenizer", rows, range(len(SPECIAL_TOKENS)))
    note = "Converted from the JSON of a pure-Python tokenizer."
    return replace(listing.around(standardise(backend), note), settings=settings.resolved())


def applicable(merges: list[Merge]) -> list[Merge]:
    """Return the merges that can apply when each is tried once, in order.

    `tokenizers` would go back for the others, and so cut words differently.

    >>> applicable([("ab", "c"), ("a", "b"), ("a", "b"), ("ab", "d</w>")])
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
