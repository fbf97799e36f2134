"""Tells whoever has just trained a vocabulary how to start a model with its IDs."""

from pathlib import Path

from mtvocab.core.backend import tags_of
from mtvocab.core.folder import is_single_file
from mtvocab.core.standard import Framing, describe_framing
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.models.fit import Needs, model_config


def next_steps(data: TokenizerData, path: Path) -> str:
    """Return the framing of `data`, which was saved to `path`, and Python that starts a model."""
    source, labels = map(describe_framing, data.framing)
    framing = f"A source is `{source}`, and its labels are `{labels}`."
    if tags := list(tags_of(data.source.backend).values()):
        framing += f" Start each source with the tag of its target, as in `{tags[0]} text`."

    imports = ["from transformers import AutoTokenizer, MarianConfig, MarianMTModel"]
    opening = f"AutoTokenizer.from_pretrained({str(path)!r})"
    if data.framing != Framing() or is_single_file(path):
        framing += " For these files, only mtvocab's own class gives both."
        imports = [
            imports[0].replace("AutoTokenizer, ", ""),
            "from mtvocab import TranslationTokenizer",
        ]
        opening = f"TranslationTokenizer.load({str(path)!r})"
    settings = [f"{key}={value}" for key, value in model_config(Needs.of(data)).items()]
    code = [
        *imports,
        f"tok = {opening}  # tok(sources, text_target=targets)",
        "model = MarianMTModel(MarianConfig(",
        *(f"    {', '.join(settings[start : start + 3])}," for start in range(0, len(settings), 3)),
        "))",
    ]
    return "\n".join([framing, "To start a model with these IDs:", "", *(f"  {n}" for n in code)])
