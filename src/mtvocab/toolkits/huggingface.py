"""Imports a `tokenizer.json`, or the tokenizer of a Hugging Face checkpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from mtvocab._support.files import read_json
from mtvocab.core.backend import deep_copy, tags_of
from mtvocab.core.folder import CHAT_TEMPLATE, TOKENIZER, parse_backend
from mtvocab.core.standard import Framing, template_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, quote, warn
from mtvocab.formats.checkpoints import stock_tokenizer
from mtvocab.formats.foreign_json import renumber
from mtvocab.formats.listing import Listing
from mtvocab.formats.loading import load
from mtvocab.formats.measuring import refuse_inexact
from mtvocab.formats.paths import PathKind, config_beside, kind_of, main_file
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sniffing import is_tokenizer_json
from mtvocab.formats.token_lists import is_language_tag
from mtvocab.models.files import CONFIG, GENERATION_CONFIG, read_settings
from mtvocab.specials import BOS_ID, EOS_ID, SPECIAL_ROLES, SPECIAL_TOKENS, UNK_ID
from mtvocab.toolkits.interface import Importer

# The other options name special tokens, whose spelling changes.
_KEPT_OPTIONS = ("model_max_length", "padding_side", "truncation_side")
_AS_IT_IS = (
    "To change a checkpoint's vocabulary under its own IDs, class and settings, give it to "
    "`mtvocab extend` or `mtvocab shrink` as it is."
)


class HuggingFaceImporter(Importer):
    """Renumbers a tokenizer so that its specials are ours. Its pipeline stays as it is."""

    file_kind = "a tokenizer.json"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if not path.is_dir():
            return is_tokenizer_json(path)
        is_marians = (path / "source.spm").is_file()
        return (path / TOKENIZER).is_file() or (
            kind_of(path) is PathKind.CHECKPOINT and not is_marians
        )

    def convert(self, path: Path) -> TokenizerData:
        file = main_file(path)
        kind = kind_of(path)
        if kind is PathKind.OURS:
            data = load(path)
            target = data.separate_target and _as_numbered(data.separate_target)
            return replace(data, source=_as_numbered(data.source), separate_target=target)
        if kind is PathKind.PLAIN_JSON:
            return load(path)
        if kind is PathKind.CHECKPOINT:
            try:
                stock = stock_tokenizer(path)
            except MtvocabError as error:
                if not file.is_file():
                    raise
                raise MtvocabError(
                    f"{error} Its class may cut text otherwise than {TOKENIZER} says. To import "
                    f"that as it stands, name the file: {file}"
                ) from None
            return _convert_stock(stock, path, approximate=self.approximate)
        backend = parse_backend(read_json(file), file)
        return _convert_backend(backend, file, config_beside(file), approximate=self.approximate)


def carry_settings(data: TokenizerData, folder: Path, lost: Sequence[str] = ()) -> TokenizerData:
    """Return the import of a checkpoint with its length limit and sides, and name the `lost`."""
    config = config_beside(folder / TOKENIZER)
    if config.get("chat_template") or (folder / CHAT_TEMPLATE).is_file():
        lost = ["the chat template", *lost]
    _warn_of_losses(lost)
    return replace(data, options={key: config[key] for key in _KEPT_OPTIONS if config.get(key)})


def _warn_of_losses(lost: Sequence[str]) -> None:
    if lost:
        warn(f"The import does not keep {'; '.join(lost)}. {_AS_IT_IS}")


def _convert_stock(stock: Any, folder: Path, *, approximate: bool) -> TokenizerData:
    """Convert what `AutoTokenizer` loaded. Its class may have rebuilt the pipeline of the files."""
    specials = {role: getattr(stock, role) for role in SPECIAL_ROLES}
    if hasattr(stock, "backend_tokenizer"):
        backend = deep_copy(stock.backend_tokenizer)
        return _convert_backend(backend, folder / TOKENIZER, specials, approximate=approximate)
    if not hasattr(stock, "sp_model"):
        raise MtvocabError(
            f"{folder}: a {type(stock).__name__} has neither a {TOKENIZER} nor a SentencePiece "
            "model. Import its vocabulary file, with its codes as the model."
        )
    # As M2M100 does, it looks the pieces of a SentencePiece model up in a vocabulary of its own.
    model = SentencePieceModel(stock.sp_model.serialized_model_proto(), folder)
    ids = stock.get_vocab() | getattr(stock, "lang_token_to_id", {})  # its codes may be unlisted
    listing = Listing.of(folder, "a checkpoint", ids, list(specials.values()))
    tags = {row: id_ for row, id_ in listing.rows.items() if is_language_tag(row)}
    listing = replace(listing, tags=tags, decoder_start=_decoder_start(folder, len(ids)))
    vocabulary = listing.with_segmenter(model, others=set(ids).difference(model.pieces))
    around = stock.convert_ids_to_tokens(stock("")["input_ids"])
    data, lost = _framed(vocabulary, around, ids, folder, approximate=approximate)
    return carry_settings(data, folder, lost)


def _convert_backend(
    theirs: Tokenizer, file: Path, specials: Mapping[str, Any], *, approximate: bool
) -> TokenizerData:
    """Convert the backend of `file`. `specials` may name its special tokens, by their roles."""
    in_checkpoint = file.name == TOKENIZER and kind_of(file.parent) is PathKind.CHECKPOINT
    start = _decoder_start(file.parent, theirs.get_vocab_size()) if in_checkpoint else None
    theirs.no_padding()
    theirs.no_truncation()
    vocabulary = renumber(theirs, file, specials, start)

    around = theirs.encode("").tokens
    data, lost = _framed(vocabulary, around, theirs.get_vocab(), file, approximate=approximate)
    old_ids = vocabulary.original_ids or []
    kept = {*old_ids[: len(SPECIAL_TOKENS)], *(old_ids[id_] for id_ in tags_of(vocabulary.backend))}
    added = theirs.get_added_tokens_decoder().items()
    if further := [token.content for id_, token in added if token.special and id_ not in kept]:
        lost.append(f"that {len(further):,} more tokens, such as {quote(further[0])}, are special")
    if in_checkpoint:
        return carry_settings(data, file.parent, lost)
    _warn_of_losses(lost)
    return data


def _framed(
    vocabulary: Vocabulary,
    around: list[str],
    ids: Mapping[str, int],
    path: Path,
    *,
    approximate: bool,
) -> tuple[TokenizerData, list[str]]:
    """Return a pair that puts the owner's tokens `around` a source, and what is lost of that.

    `ids` are the owner's. A language tag in front is left to each call, as its `tgt_lang`.
    """
    lost, old_ids = [], vocabulary.original_ids or []
    if around and around[0] in tags_of(vocabulary.backend).values():
        lost.append(f"that a source starts with {quote(around[0])}, unless tgt_lang names that")
        around = around[1:]
    ours: dict[int | None, int] = {old_ids[BOS_ID]: BOS_ID, old_ids[EOS_ID]: EOS_ID}
    template = template_of([ours.get(ids.get(token), UNK_ID) for token in around])
    if template is None:
        problem = f"gives a source the special tokens {quote(around)}, and the import only <eos>."
        remedy = "Edit the checkpoint as it is, with `mtvocab extend` or `mtvocab shrink`"
        refuse_inexact(path, problem, remedy, approximate=approximate)
    return TokenizerData(vocabulary, framing=Framing(template or "eos")), lost


def _decoder_start(folder: Path, size: int) -> int | None:
    """Return the ID from which the checkpoint's model starts decoding, if it has a decoder."""
    for name in (GENERATION_CONFIG, CONFIG):
        start = read_settings(folder / name).get("decoder_start_token_id")
        if isinstance(start, int) and 0 <= start < size:
            return start
    return None


def _as_numbered(vocabulary: Vocabulary) -> Vocabulary:
    """Return one of our own vocabularies with `original_ids` that lead to itself."""
    return replace(vocabulary, original_ids=list(range(vocabulary.backend.get_vocab_size())))
