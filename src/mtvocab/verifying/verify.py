"""Runs `verify`, for the command and for Python."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mtvocab._support.files import refuse_cr_line_ends
from mtvocab.corpus.corpora import Corpus, all_lines
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError
from mtvocab.formats.paths import PathKind, download, is_hub_name, kind_of
from mtvocab.opening import of_ours, open_tokenizer
from mtvocab.toolkits.exchange import TOOLKITS, identify
from mtvocab.toolkits.interface import Toolkit
from mtvocab.verifying.findings import Findings, Verdict

_SAY_WHOSE = "Verify EOLE's config or CTranslate2's folder, or call fairseq's file dict.txt."


def verify(tokenizer: Any, other: str | os.PathLike[str], *, texts: Texts | None = None) -> Verdict:
    """Check whether another file or folder gives the IDs of a tokenizer.

    - `tokenizer`: any tokenizer, as an object, a folder, a file or a name on the Hub. Somebody
      else's is held against a checkpoint, a `tokenizer.json`, a CTranslate2 model or a
      SentencePiece model.
    - `other`: an EOLE config, a trained EOLE model, a Hugging Face or CTranslate2 model's folder,
      a name on the Hub, or any file that `import_tokenizer` reads. One that cannot be read is an
      error.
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
    return verify_on(tokenizer, Path(other).expanduser(), corpora)


def verify_on(tokenizer: Any, other: Path, texts: Sequence[Corpus]) -> Verdict:
    """Do the work of `verify`, with the user's text as corpora."""
    here, path = open_tokenizer(tokenizer), other
    if is_hub_name(other):
        path = download(other.as_posix(), with_weights=False)
    # Our classes open some files that we did not save, and those are compared as they open them.
    # Between two checkpoints, though, the rules of their own class hold.
    if here.path and {kind_of(here.path), kind_of(path)} != {PathKind.CHECKPOINT} and not here.data:
        with contextlib.suppress(MtvocabError):
            here = of_ours(here.as_ours("verify"), here.name)

    findings = Findings(here, path)
    kind = _toolkit_for(path).verify(findings, path)
    return findings.verdict(f"{other} ({kind})", (lines.to_pylist() for lines in all_lines(texts)))


def _toolkit_for(path: Path) -> Toolkit:
    """Return the toolkit that asks to verify `path`, or else the one that would import it."""
    if not TOOLKITS["eole"].owns(path):
        refuse_cr_line_ends(path)
    for toolkit in TOOLKITS.values():
        if toolkit.verifies and toolkit.verifies(path):
            return toolkit
    return TOOLKITS[identify(path, _SAY_WHOSE)]
