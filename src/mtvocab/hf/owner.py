"""Holds a tokenizer's vocabulary in one place, however many objects point at it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from tokenizers import Tokenizer

from mtvocab.core.backend import deep_copy, parse
from mtvocab.core.standard import Template, has_template, standard_copy, standardise
from mtvocab.core.vocabulary import Vocabulary, padded_to_size
from mtvocab.errors import MtvocabError
from mtvocab.settings import Settings

T = TypeVar("T")


class Owner:
    """Holds the backend of one tokenizer, and decides who gets it and who gets a copy.

    `transformers` changes a backend in every call, to pad and truncate, and users edit it through
    `backend_tokenizer`. Yet a tokenizer is shared between threads, copied into pairs and hashed by
    `datasets`. So each of those gets what it needs from here:

    - `view`: a cheap copy for one call.
    - `snapshot`: the vocabulary as it is now, to save, export or copy.
    - `derived`: something made from the backend, such as a decoder, kept until that changes.
    - `lend`: the backend itself, for a user who may edit it.

    Copies share the model, which is the large part, until `lend` gives somebody the means to write
    to it.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.origin = vocabulary  # what it was before any edit
        self.backend = standard_copy(vocabulary.backend)
        self._template: Template = "bos_eos"  # what we gave the backend's post-processor
        self._lent = False
        self._derived: dict[Callable[[Tokenizer], Any], tuple[object, Any]] = {}

    def lend(self, template: Template) -> Tokenizer:
        """Return the backend, for a user who may change it. From now on it shares no model."""
        if has_template(self.backend, self._template):
            self.backend = self.backend if self._lent else deep_copy(self.backend)
            self._template, self._lent = template, True
            standardise(self.backend, template)
        self._derived.clear()
        return self.backend

    def view(self, template: Template = "bos_eos") -> Tokenizer:
        """Return a copy of the backend that frames by `template`, for one call."""
        if not has_template(self.backend, self._template):
            raise MtvocabError(
                "The backend's post_processor was replaced, but datasets, saved files and exports "
                "would not follow it. Put it back, or load the tokenizer again. To choose what a "
                "source ends in, use TranslationTokenizer(tok, source_eos=...)."
            )
        return standard_copy(self.backend, template)

    def snapshot(self) -> Vocabulary:
        """Return the vocabulary as it is now, out of reach of later edits."""
        backend = self.view()
        return padded_to_size(
            replace(self.origin, backend=deep_copy(backend) if self._lent else backend)
        )

    def become(self, vocabulary: Vocabulary) -> None:
        """Take on a vocabulary that has grown. A backend that was lent stays the same object."""
        self.origin, new = vocabulary, deep_copy(vocabulary.backend)
        for part in ("model", "normalizer", "pre_tokenizer", "decoder"):
            setattr(self.backend, part, getattr(new, part))
        self._derived.clear()

    def derived(self, make: Callable[[Tokenizer], T]) -> T:
        """Return `make(backend)`, which is made again only when the backend has changed."""
        backend = self.backend
        parts = (backend.normalizer, backend.pre_tokenizer, backend.decoder) if self._lent else ()
        state = backend.get_vocab_size(), [part and part.__getstate__() for part in parts]
        if make not in self._derived or self._derived[make][0] != state:
            self._derived[make] = state, make(standard_copy(backend))
        return self._derived[make][1]

    def forget_derived(self) -> None:
        """Have everything made again, after an edit that `derived` could not notice."""
        self._derived.clear()

    def __deepcopy__(self, _: object) -> "Owner":
        return Owner(self.snapshot())

    def __getstate__(self) -> dict[str, Any]:
        """Return plain values that no call changes, because `datasets` hashes them."""
        vocabulary = self.snapshot()
        settings = vocabulary.settings and vocabulary.settings.model_dump()
        return vars(vocabulary) | {"backend": vocabulary.backend.to_str(), "settings": settings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        settings = state["settings"] and Settings.parse(state["settings"])
        backend = standardise(parse(state["backend"]))
        Owner.__init__(self, replace(Vocabulary(**state), backend=backend, settings=settings))
