"""Other toolkits' files, made by their owners, and the way back to their IDs."""

import contextlib
import functools
import io
import warnings
from collections import Counter

import sentencepiece
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from mtvocab import MtvocabWarning
from support import bare, sample

LINES = [*sample("de", "val"), *sample("en", "val")]


def their_ids(tok, lines):
    """Our IDs for `lines`, in the numbering of the tokenizer's origin."""
    original = tok.original_ids
    return [[original[id_] for id_ in row] for row in bare(tok, lines)]


@contextlib.contextmanager
def caveats():
    """Collect our warnings, as strings."""
    messages = []
    with warnings.catch_warnings(action="always", category=MtvocabWarning):
        warnings.showwarning = lambda message, *_, **__: messages.append(str(message))
        yield messages


@functools.cache
def sentencepiece_model(languages=("de", "en"), extra=(), vocab_size=400, **options):
    lines = [line for language in languages for line in sample(language)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*lines, *extra]),
        model_writer=model,
        minloglevel=2,
        vocab_size=vocab_size,
        num_threads=1,
        **{"character_coverage": 1.0, "model_type": "bpe"} | options,
    )
    return model.getvalue()


def processor(model):
    return sentencepiece.SentencePieceProcessor(model_proto=model)


@functools.cache
def codes():
    """subword-nmt's, of the German sample."""
    out = io.StringIO()
    with contextlib.redirect_stderr(io.StringIO()):
        learn_bpe(io.StringIO("\n".join(sample("de"))), out, 200)
    return out.getvalue()


def counted_codes():
    """The same merges in fastBPE's form."""
    return "".join(f"{row} {1000 - n}\n" for n, row in enumerate(codes().splitlines()[1:]))


def cut(lines):
    bpe = BPE(io.StringIO(codes()))
    return [bpe.segment(line).split() for line in lines]


def piece_counts():
    return Counter(piece for row in cut(sample("de")) for piece in row).most_common()
