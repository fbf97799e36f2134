"""Other toolkits' files, made by their owners, and the way back to their IDs."""

import contextlib
import functools
import io
import json
import shutil
import warnings
from collections import Counter

import sentencepiece
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from mtvocab import MtvocabWarning
from support import bare, sample, write

LINES = [*sample("de", "val"), *sample("en", "val")]


def their_ids(tok, lines):
    """Our IDs for `lines`, in the numbering of the tokenizer's origin."""
    original = tok.original_ids
    return [[original[id_] for id_ in row] for row in bare(tok, lines)]


def copy_with_swapped_tokens(checkpoint, folder, one, other):
    """Copy a checkpoint without its weights, and give two tokens each other's IDs."""
    left_out = shutil.ignore_patterns("*.safetensors", "*.bin")
    shutil.copytree(checkpoint, folder, ignore=left_out, copy_function=shutil.copyfile)
    is_whole = (folder / "tokenizer.json").is_file()
    path = folder / ("tokenizer.json" if is_whole else "vocab.json")
    content = json.loads(path.read_text())
    vocab = content["model"]["vocab"] if is_whole else content
    if isinstance(vocab, list):  # a unigram model's pieces, with their scores
        one, other = map([piece for piece, _ in vocab].index, (one, other))
    vocab[one], vocab[other] = vocab[other], vocab[one]
    write(path, json.dumps(content))
    return folder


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
