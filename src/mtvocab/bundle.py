"""A tokenizer as plain data, for the layers that work without `transformers`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mtvocab.errors import MtvocabError
from mtvocab.pipeline import Framing
from mtvocab.settings import Settings

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Bundle:
    """One vocabulary with its pipeline, and what is known of where it came from."""

    backend: Tokenizer
    settings: Settings | None = None  # None unless it was trained here
    thinned: bool = False
    note: str | None = None  # a caveat that travels with the files
    original_ids: list[int] | None = None
    token_counts: Mapping[str, Counts] = field(default_factory=dict)  # by side, then by ID
    corpus: Mapping[str, Any] = field(default_factory=dict)  # sizes by side, for people to read


@dataclass(frozen=True)
class Saved:
    """The content of a tokenizer folder: one vocabulary or two."""

    source: Bundle
    separate_target: Bundle | None = None
    framing: Framing = "bos_eos"  # of the source
    options: Mapping[str, Any] = field(default_factory=dict)  # for `transformers`

    @property
    def target(self) -> Bundle:
        return self.separate_target or self.source

    def bundles(self) -> dict[str, Bundle]:
        """Each vocabulary once, under the name by which people know it."""
        if self.separate_target:
            return {"source": self.source, "target": self.separate_target}
        return {"joint": self.source}

    def side(self, name: str) -> Bundle:
        return self.target if name == "tgt" else self.source


class Tokenizing(Protocol):
    """Either tokenizer class, as the layers below `hf` see it."""

    def _saved(self) -> Saved: ...


def saved_from(tokenizer: Tokenizing) -> Saved:
    if not hasattr(tokenizer, "_saved"):
        raise MtvocabError(
            f"Expected a JointBPETokenizer or a TranslationTokenizer, not a "
            f"{type(tokenizer).__name__}. Open saved files with JointBPETokenizer.load(path)."
        )
    return tokenizer._saved()
