"""Starts a `verify`: tells whose file or folder a path is, and hands it to that toolkit's verifier.

It stands outside `toolkits/verify/` because it knows every toolkit, and they all import that.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mtvocab._support.files import refuse_cr_line_ends
from mtvocab.core.vocabulary import TokenizerData, data_of, is_ours
from mtvocab.corpus.corpora import Corpus, all_lines
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError
from mtvocab.toolkits import TOOLKITS
from mtvocab.toolkits.eole.config import is_config
from mtvocab.toolkits.exchange import identify
from mtvocab.toolkits.interface import Verifier
from mtvocab.toolkits.verify.findings import CheckLog, Findings
from mtvocab.toolkits.verify.pretrained import Pretrained
from mtvocab.toolkits.verify.verdict import Verdict

_SAY_WHOSE = "Verify EOLE's config or CTranslate2's folder, or call fairseq's file dict.txt."


def verify(tokenizer: Any, other: str | os.PathLike[str], *, texts: Texts | None = None) -> Verdict:
    """Check whether another file or folder gives the IDs of a tokenizer.

    - `tokenizer`: one of our two classes. It can also be a stock one of `transformers`, if `other`
      is a checkpoint, a CTranslate2 model or a SentencePiece model.
    - `other`: an EOLE config, a trained EOLE model, a Hugging Face or CTranslate2 model's folder,
      or any file that `import_tokenizer` reads. One that cannot be read is an error.
    - `texts`: sentences or `Path`s to compare, beside every token and some hard sentences.

    The result is true if nothing differs, and prints as a report. Its `answer` is "the same IDs",
    "other IDs" or, if something was left out, "no difference found". Each of its `differences` has
    a `what`, a `place`, a `cause` and a `remedy`; `checked`, `unchecked` and `notes` are sentences.

    >>> from tempfile import TemporaryDirectory
    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=11)
    >>> tok.train(["low low lot"], verbose=False)
    >>> with TemporaryDirectory() as folder:
    ...     tok.save(folder)
    ...     verify(tok.shrink(vocab_size=10, verbose=False), folder).answer
    'other IDs'
    """
    if not isinstance(other, str | os.PathLike):
        raise MtvocabError(
            f"Expected the path of a file or folder, not a {type(other).__name__}. "
            "Save it, and verify what was saved."
        )
    corpora = [] if texts is None else as_corpora(texts)
    path = Path(other).expanduser()
    if hasattr(tokenizer, "all_special_ids") and not is_ours(tokenizer):
        return verify_pretrained(Pretrained.of_stock(tokenizer), path, corpora)
    return verify_data(data_of(tokenizer), path, corpora)


def verify_data(data: TokenizerData, path: Path, texts: Sequence[Corpus]) -> Verdict:
    """Do the work of `verify`, for a tokenizer that is given as data."""
    findings = Findings(data)
    kind = _verifier_for(path).check(findings, path)
    return findings.verdict(f"{path} ({kind})", (lines.to_pylist() for lines in all_lines(texts)))


def verify_pretrained(pretrained: Pretrained, path: Path, texts: Sequence[Corpus]) -> Verdict:
    """Do the work of `verify`, for somebody else's tokenizer."""
    log = CheckLog()
    kind = _verifier_for(path).check_pretrained(log, pretrained, path)
    return log.verdict(f"{path} ({kind})", (lines.to_pylist() for lines in all_lines(texts)))


def _verifier_for(path: Path) -> Verifier:
    if not is_config(path):
        refuse_cr_line_ends(path)
    for toolkit in TOOLKITS.values():
        if toolkit.verifier.recognises(path):
            return toolkit.verifier()
    return TOOLKITS[identify(path, _SAY_WHOSE)].verifier()
