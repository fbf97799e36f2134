"""`verify`: telling whose file or folder a path is, and handing it to that toolkit's verifier."""

import os
from collections.abc import Sequence
from pathlib import Path

from mtvocab.core.vocabulary import AnyTokenizer, TokenizerData, data_of
from mtvocab.corpus.corpora import Corpus, all_lines
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError
from mtvocab.toolkits import TOOLKITS
from mtvocab.toolkits.exchange import identify
from mtvocab.toolkits.verify.findings import Findings
from mtvocab.toolkits.verify.verdict import Verdict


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
    """Do the work of `verify`, for a tokenizer that is given as data."""
    findings = Findings(data)
    kind = TOOLKITS[_toolkit_of(path)].verifier().check(findings, path)
    return findings.verdict(f"{path} ({kind})", (lines.to_pylist() for lines in all_lines(texts)))


def _toolkit_of(path: Path) -> str:
    for name, toolkit in TOOLKITS.items():
        if toolkit.verifier.recognises(path):
            return name
    return identify(path)
