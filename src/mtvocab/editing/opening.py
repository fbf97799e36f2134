"""Chooses the editor for a tokenizer object."""

from pathlib import Path
from typing import Any

from mtvocab.core.vocabulary import Role, data_of, is_ours
from mtvocab.editing.editor import Editor
from mtvocab.editing.ours import OurEditor
from mtvocab.editing.piece_model import PieceEditor, PieceModel
from mtvocab.editing.tokenizer_json import JsonEditor
from mtvocab.editing.vocab_json import M2M100Editor, MarianEditor
from mtvocab.errors import MtvocabError

REMOTE_CODE = "needs remote code, which mtvocab never runs, so an edit of it could not be checked."


def editor_of(tokenizer: Any, side: Role | None = None) -> Editor:
    """Return the editor for one of our tokenizers, a stock one, or a `SentencePieceProcessor`."""
    kind = type(tokenizer).__name__
    if is_ours(tokenizer):
        return OurEditor(data_of(tokenizer), side, tokenizer._from_data)
    if hasattr(tokenizer, "serialized_model_proto"):
        return PieceEditor(PieceModel(tokenizer.serialized_model_proto(), Path(kind)), side)
    if not hasattr(tokenizer, "all_special_ids"):
        raise MtvocabError(
            f"Expected a tokenizer, not a {kind}. Load it first, with JointBPETokenizer.load, "
            "AutoTokenizer.from_pretrained for a checkpoint, SentencePieceProcessor for a lone "
            "model, or PreTrainedTokenizerFast(tokenizer_file=...) for a lone tokenizer.json."
        )
    if type(tokenizer).__module__.startswith("transformers_modules"):
        raise MtvocabError(f"A {kind} {REMOTE_CODE}")
    if hasattr(tokenizer, "backend_tokenizer"):
        return JsonEditor(tokenizer, side)
    if hasattr(tokenizer, "spm_target"):
        return MarianEditor(tokenizer, side)
    if hasattr(tokenizer, "lang_token_to_id") and hasattr(tokenizer, "sp_model"):
        return M2M100Editor(tokenizer, side)
    raise MtvocabError(
        f"A {kind} cannot be edited: it keeps its vocabulary neither in a tokenizer.json, nor as "
        "OPUS-MT and M2M100 do. Keep it as it is, or train a new vocabulary."
    )
