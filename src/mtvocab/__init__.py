"""One BPE vocabulary for a translation project, with the same IDs in every toolkit.

The names here are the whole public interface; the modules behind them are private. Each name is
imported on first use, because `transformers` and `datasets` take seconds to load.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mtvocab.analysis.comparison import compare as compare
    from mtvocab.analysis.corpus import analyze_corpus as analyze_corpus
    from mtvocab.analysis.corpus import analyze_tokenization_quality as analyze_tokenization_quality
    from mtvocab.analysis.sweep import sweep as sweep
    from mtvocab.analysis.vocabulary import analyze_tokenizer as analyze_tokenizer
    from mtvocab.codec.batches import prepare_batch as prepare_batch
    from mtvocab.editing.edits import adapt_model as adapt_model
    from mtvocab.editing.edits import extend_tokenizer as extend_tokenizer
    from mtvocab.editing.edits import shrink_tokenizer as shrink_tokenizer
    from mtvocab.editing.edits import token_changes as token_changes
    from mtvocab.errors import MtvocabError as MtvocabError
    from mtvocab.errors import MtvocabWarning as MtvocabWarning
    from mtvocab.hf.encoding import encode_dataset as encode_dataset
    from mtvocab.hf.importing import import_eole as import_eole
    from mtvocab.hf.importing import import_tokenizer as import_tokenizer
    from mtvocab.hf.joint import JointBPETokenizer as JointBPETokenizer
    from mtvocab.hf.parallel import load_parallel as load_parallel
    from mtvocab.hf.translation import TranslationTokenizer as TranslationTokenizer
    from mtvocab.toolkits.eole.vocab_file import Vocab as Vocab
    from mtvocab.toolkits.eole.vocab_file import read_eole_vocab as read_eole_vocab
    from mtvocab.toolkits.eole.vocab_file import write_eole_vocab as write_eole_vocab
    from mtvocab.toolkits.exchange import export_eole as export_eole
    from mtvocab.toolkits.exchange import export_tokenizer as export_tokenizer
    from mtvocab.verifying.verify import verify as verify

_MODULES = {
    "JointBPETokenizer": "hf.joint",
    "MtvocabError": "errors",
    "MtvocabWarning": "errors",
    "TranslationTokenizer": "hf.translation",
    "Vocab": "toolkits.eole.vocab_file",
    "adapt_model": "editing.edits",
    "analyze_corpus": "analysis.corpus",
    "analyze_tokenization_quality": "analysis.corpus",
    "analyze_tokenizer": "analysis.vocabulary",
    "compare": "analysis.comparison",
    "encode_dataset": "hf.encoding",
    "export_eole": "toolkits.exchange",
    "export_tokenizer": "toolkits.exchange",
    "extend_tokenizer": "editing.edits",
    "import_eole": "hf.importing",
    "import_tokenizer": "hf.importing",
    "load_parallel": "hf.parallel",
    "prepare_batch": "codec.batches",
    "read_eole_vocab": "toolkits.eole.vocab_file",
    "shrink_tokenizer": "editing.edits",
    "sweep": "analysis.sweep",
    "token_changes": "editing.edits",
    "verify": "verifying.verify",
    "write_eole_vocab": "toolkits.eole.vocab_file",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
