"""What every backend of our own classes has in common: four special tokens and a template.

A pretrained checkpoint keeps its own of both, so nothing here is ever applied to one.
"""

from typing import Any, Literal, NamedTuple

from tokenizers import AddedToken, Tokenizer
from tokenizers.processors import TemplateProcessing

from mtvocab.core.backend import shallow_copy
from mtvocab.specials import BOS_ID, BOS_TOKEN, EOS_ID, EOS_TOKEN, SPECIAL_TOKENS

Template = Literal["bos_eos", "eos", "bare"]  # which special tokens a sentence gets


class Framing(NamedTuple):
    """Says which special tokens a translation model gets around a source, and around its labels."""

    source: Template = "eos"
    labels: Template = "eos"

    @classmethod
    def of(cls, *, source_eos: bool) -> "Framing":
        """Return the framing that the option `source_eos` stands for."""
        return cls("eos" if source_eos else "bare")


# The IDs that each template puts before a text, and after it.
AROUND: dict[Template, tuple[list[int], list[int]]] = {
    "bos_eos": ([BOS_ID], [EOS_ID]),
    "eos": ([], [EOS_ID]),
    "bare": ([], []),
}
# For each template: how one text is framed, and how two are.
_TEMPLATES: dict[Template, tuple[str, str]] = {
    "bos_eos": ("<bos> $A <eos>", "<bos> $A <eos> $B:1 <eos>:1"),
    "eos": ("$A <eos>", "$A <eos> $B:1 <eos>:1"),
    "bare": ("$A", "$A $B:1"),
}


def standardise(backend: Tokenizer, template: Template = "bos_eos") -> Tokenizer:
    """Give `backend` our specials and a template, and clear its padding and truncation.

    It is changed in place, and returned.
    """
    backend.add_special_tokens([AddedToken(token, normalized=False) for token in SPECIAL_TOKENS])
    backend.post_processor = post_processor(template)
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = True  # despite the name: "<eos>" in a sentence stays text
    return backend


def standard_copy(backend: Tokenizer, template: Template = "bos_eos") -> Tokenizer:
    """Return a standardised copy that shares the model of `backend`, and so is cheap to make."""
    return standardise(shallow_copy(backend), template)


def post_processor(template: Template, tag: tuple[str, int] | None = None) -> TemplateProcessing:
    """Build the step that frames a text. `tag`, a token with its ID, comes before the text."""
    single, pair = (form.replace("$A", "tag $A") if tag else form for form in _TEMPLATES[template])
    tokens: list[Any] = [(BOS_TOKEN, BOS_ID), (EOS_TOKEN, EOS_ID)]
    if tag:
        tokens.append({"id": "tag", "tokens": [tag[0]], "ids": [tag[1]]})
    return TemplateProcessing(single=single, pair=pair, special_tokens=tokens)


def has_template(backend: Tokenizer, template: Template) -> bool:
    """Say whether `backend` frames its texts by `template`."""
    found = backend.post_processor
    return found is not None and found.__getstate__() == post_processor(template).__getstate__()


def template_of(ids: list[int]) -> Template | None:
    """Return the template that gives an empty text these IDs, if one does.

    >>> template_of([3]), template_of([2])
    ('eos', None)
    """
    return next((name for name, (start, end) in AROUND.items() if ids == start + end), None)


def describe_framing(template: Template) -> str:
    """Show where a template puts its tokens.

    >>> describe_framing("eos")
    'text <eos>'
    """
    return _TEMPLATES[template][0].replace("$A", "text")
