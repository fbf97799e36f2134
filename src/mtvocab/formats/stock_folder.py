"""Saves a folder from which `AutoTokenizer` gives our sources and labels, and reads it back.

For one vocabulary, `tokenizer.json` is enough. For two, the only stock class that cuts labels in a
way of their own is `MarianTokenizer`, so the folder gets its files too. A checkpoint that this
class has saved again holds nothing else, and both vocabularies are then rebuilt from them.
"""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from mtvocab._support.files import read_json
from mtvocab._support.output import Content
from mtvocab.core import folder
from mtvocab.core.backend import parse, tokens_of
from mtvocab.core.folder import MARIAN_CLASS, MARIAN_FILES, REFUSAL_KEY, StockFiles
from mtvocab.core.pipeline import build_backend, recognise
from mtvocab.core.standard import Framing, standardise
from mtvocab.core.vocabulary import ROLES, Role, TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, damaged
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sentencepiece.writing import from_piece, read_note, subword_model, to_piece
from mtvocab.settings import TextSettings


def save(
    data: TokenizerData,
    path: Path,
    *,
    with_a_model: bool = False,
    beside: Mapping[str, Content] | None = None,
) -> list[Path]:
    """Do what `core.folder.save` does, with the files that stock code needs for labels."""
    stock = _for_two_vocabularies(data) if data.separate_target else None
    return folder.save(data, path, with_a_model=with_a_model, beside=beside, stock=stock)


def _why_stock_refuses(data: TokenizerData) -> str | None:
    """Return why no stock class can give the IDs of `data`, or `None` if one can."""
    if not data.separate_target:
        return None
    if data.framing != Framing():
        return f"{MARIAN_CLASS} puts <eos> after a source, and nothing else around it."
    try:
        for vocabulary in data.vocabularies().values():
            _marian_files(vocabulary.backend.to_str())
    except MtvocabError as error:
        return str(error)
    return None


def _for_two_vocabularies(data: TokenizerData) -> StockFiles:
    """Return the files of `MarianTokenizer`, or else a config that makes stock code fail."""
    if reason := _why_stock_refuses(data):
        refusal = (
            "No stock class gives the IDs of these separate vocabularies. Open the folder with "
            f"mtvocab's TranslationTokenizer.load. The reason: {reason}"
        )
        return StockFiles({REFUSAL_KEY: refusal}, {})
    config = {
        "tokenizer_class": MARIAN_CLASS,
        "separate_vocabs": True,
        "model_max_length": data.options.get("model_max_length"),  # or the class would take 512
    }
    files: dict[str, bytes] = {}
    for role in ROLES:
        contents = _marian_files(data.of(role).backend.to_str())
        files |= zip(MARIAN_FILES[role], contents, strict=True)
    return StockFiles(config, files)


@functools.lru_cache(maxsize=len(ROLES))  # a Trainer saves the same two at every checkpoint
def _marian_files(backend_json: str) -> tuple[bytes, bytes]:
    """Return the checked SentencePiece model of one vocabulary, and the IDs of its pieces."""
    backend = standardise(parse(backend_json))
    model = subword_model(Vocabulary(backend), MARIAN_CLASS, fillers=True)
    ids = {piece: id_ for id_, piece in enumerate(marian_pieces(backend))}
    return model.proto, json.dumps(ids, indent=2).encode()


def marian_pieces(backend: Tokenizer) -> list[str]:
    """Return the tokens in ID order, as the files of `MarianTokenizer` spell them.

    The class itself takes a tag such as `>>fr<<` off the text, and looks it up without a marker.
    """
    settings = recognise(backend) or TextSettings()
    own = {tag for tag in settings.language_tags if tag.startswith(">>") and tag.endswith("<<")}
    return [token if token in own else to_piece(token, settings) for token in tokens_of(backend)]


def load_without_tokenizer_json(path: Path, config: Mapping[str, Any]) -> TokenizerData:
    """Open a folder of ours that `MarianTokenizer` has saved again, given its config."""
    return folder.read_folder(path, config, {role: _rebuilt(path, role) for role in ROLES})


def _rebuilt(path: Path, role: Role) -> Tokenizer:
    """Rebuild the backend of one side from the files of `MarianTokenizer`."""
    model_file, ids_file = (path / name for name in MARIAN_FILES[role])
    note = read_note(SentencePieceModel.open(model_file).proto, model_file)
    error = damaged(path, f"{model_file.name} and {ids_file.name} are not those that mtvocab wrote")
    if note is None:
        raise error
    (settings, merges), ids = note, read_json(ids_file)
    try:
        tokens = [from_piece(piece, settings) for piece in sorted(ids, key=ids.__getitem__)]
        return build_backend(settings, tokens, merges)
    except Exception:  # `tokenizers` raises nothing narrower
        raise error from None
