"""Telling what is to be verified, and handing it to the checks for its kind."""

import os
from collections.abc import Sequence
from pathlib import Path

from mtvocab.core.vocabulary import AnyTokenizer, TokenizerData, data_of
from mtvocab.corpus.corpora import Corpus, all_lines
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError
from mtvocab.toolkits.eole.config import is_config, read_config
from mtvocab.toolkits.eole.verifying import verify_eole
from mtvocab.toolkits.model_folders import CTRANSLATE2_WEIGHTS
from mtvocab.toolkits.verdict import Verdict
from mtvocab.toolkits.verify.ctranslate2 import verify_ctranslate2
from mtvocab.toolkits.verify.huggingface import is_huggingface, verify_huggingface
from mtvocab.toolkits.verify.imported import verify_imported
from mtvocab.toolkits.verify.verifier import Verifier


def verify(
    tokenizer: AnyTokenizer, other: str | os.PathLike[str], *, texts: Texts | None = None
) -> Verdict:
    """Whether the file or folder `other` gives the IDs of `tokenizer`.

    `other` is an EOLE config, a trained EOLE model, a Hugging Face or CTranslate2 model's folder,
    or anything that `import_tokenizer` reads. None of those toolkits is loaded. Text is compared on
    every token, on some hard sentences, and on `texts` (sentences or `Path`s).

    The result is true if nothing differs, and prints as a report. Each of its `differences` has a
    `what`, a `place`, a `cause` and a `remedy`; `checked`, `unchecked` and `notes` are sentences.
    A file that cannot be read is an error.
    """
    if not isinstance(other, str | os.PathLike):
        raise MtvocabError(
            f"Expected the path of a file or folder, not a {type(other).__name__}. "
            "Save it, and verify what was saved."
        )
    corpora = [] if texts is None else as_corpora(texts)
    return verify_data(data_of(tokenizer), Path(other).expanduser(), corpora)


def verify_data(data: TokenizerData, path: Path, texts: Sequence[Corpus]) -> Verdict:
    verifier = Verifier(data)
    if is_config(path):
        config = read_config(path)
        kind = "a trained EOLE model" if config.trained else "an EOLE config"
        verify_eole(verifier, config)
    elif (path / CTRANSLATE2_WEIGHTS).is_file():
        kind = "a CTranslate2 model"
        verify_ctranslate2(verifier, path)
    elif is_huggingface(path):
        kind = "a Hugging Face folder"
        verify_huggingface(verifier, path)
    else:
        kind = verify_imported(verifier, path)
    return verifier.verdict(f"{path} ({kind})", (lines.to_pylist() for lines in all_lines(texts)))
