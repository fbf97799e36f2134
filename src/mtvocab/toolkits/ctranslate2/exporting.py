"""Writes a folder that `ctranslate2.Translator` opens, and checks it against the original."""

import importlib.util
import tempfile
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from mtvocab._support.protection import reading_own_output
from mtvocab.core.folder import save
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.errors import MtvocabError, UsageError, option, quote
from mtvocab.models.files import CONFIG, model_type
from mtvocab.toolkits.ctranslate2.files import TOKEN_LISTS
from mtvocab.toolkits.ctranslate2.verifying import ADD_AS_SPELLED, TOKENIZER_FILES, respelled_tokens
from mtvocab.toolkits.interface import Exporter
from mtvocab.toolkits.manifest import write_export

# In log-probability. Rounding gives some 1e-5, and a wrong conversion 1e-1 or more.
_TOLERANCE = 1e-3
_QUANTIZATION_TOLERANCE = 0.25  # for the mean difference, where the other is for the greatest

# Left by an earlier model, each of these would be read in place of ours, or with them.
_STALE = (*TOKEN_LISTS, *TOKENIZER_FILES)

Quantization = Literal[
    "float32",
    "float16",
    "bfloat16",
    "int16",
    "int8",
    "int8_float32",
    "int8_float16",
    "int8_bfloat16",
]


class CTranslate2Exporter(Exporter):
    """Converts a model, and saves its tokenizer in the same folder."""

    converts_model: ClassVar[bool] = True

    quantization: Quantization = Field("float32", description="the type of the saved weights")
    approximate: bool = Field(False, description="keep quantised weights whose scores are far off")

    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        if model is None:
            raise UsageError(
                "An export to CTranslate2 converts a model. Pass it, or its folder, as model=."
            )
        with reading_own_output():
            holds_a_model = model_type(folder)
        if holds_a_model:
            raise MtvocabError(
                f"{folder}: holds a Hugging Face model, whose config.json the export would "
                "replace. Export to another folder."
            )
        if absent := [name for name in ("ctranslate2", "torch") if not _installed(name)]:
            raise MtvocabError(
                f"An export to CTranslate2 needs {' and '.join(absent)}. Install the extra: in "
                'a clone of mtvocab, pip install ".[ctranslate2]".'
            )
        from mtvocab.toolkits.ctranslate2.original import as_the_model_learned

        data = as_the_model_learned(model, data)
        with tempfile.TemporaryDirectory(prefix="mtvocab-") as scratch:
            converted = self._convert(model, data, Path(scratch))
            tokenizer = Path(scratch) / "tokenizer"
            save(data, tokenizer, with_a_model=True)
            files = {
                path.relative_to(part).as_posix(): path.read_bytes()
                for part in (converted, tokenizer)
                for path in sorted(part.rglob("*"))
                if path.is_file()
            }
        write_export(folder, "ctranslate2", dict.fromkeys(_STALE) | files, editable=[CONFIG])
        return folder

    def next_step(self, written: Path) -> str:
        return f"Open it with ctranslate2.Translator({str(written)!r}), and feed it tokenize(line)"

    def _convert(self, model: Any, data: TokenizerData, scratch: Path) -> Path:
        """Write the converted model into `scratch`, check it, and return its folder.

        Quantisation would hide a small fault, so float32 is checked first in any case.
        """
        from mtvocab.toolkits.ctranslate2.original import prepared
        from mtvocab.toolkits.ctranslate2.scoring import deviations
        from mtvocab.toolkits.ctranslate2.spec import write_model

        model = prepared(model, data)
        for vocabulary in data.vocabularies().values():
            if respelled := respelled_tokens(vocabulary.backend):
                raise MtvocabError(
                    f"Nothing was exported: `tokenize` does not give the added tokens "
                    f"{quote(respelled)} as they are spelled, so CTranslate2 would read them as "
                    f"other tokens. {ADD_AS_SPELLED}"
                )
        write_model(model, data, scratch / "float32", "float32")
        worst = deviations(model, data, scratch / "float32").max()
        if not worst <= _TOLERANCE:  # also true of NaN
            raise MtvocabError(
                f"Nothing was exported: CTranslate2's log-probabilities differ from the model's by "
                f"up to {worst:.2g}. It computes a stock Marian or Bart: check that the weights "
                "are finite, merge any adapters, and remove hooks and changed layers."
            )
        if self.quantization != "float32":
            write_model(model, data, scratch / self.quantization, self.quantization)
            mean = deviations(model, data, scratch / self.quantization).mean()
            if not (mean <= _QUANTIZATION_TOLERANCE or self.approximate):
                raise MtvocabError(
                    f"Nothing was exported: in {self.quantization}, log-probabilities differ from "
                    f"the model's by {mean:.2g} on average. Choose a wider type, or pass "
                    f"{option('approximate')} and score a test set."
                )
        return scratch / self.quantization


def _installed(name: str) -> bool:
    return importlib.util.find_spec(name) is not None
