"""Encoding and decoding in bulk."""

import json
from functools import partial

import models
from commands import job, mtvocab
from corpora import once
from racing import print_table

SHORTCUTS = [  # as `jobs/shortcuts.py` names them
    "distinct-words",
    "word-cache",
    "ascii-words",
    "normal-text",
    "splitter",
    "distinct-pieces",
    "cuts",
    "long-words",
]
SHORTCUT_TEXTS = [["100mb"], ["real"], ["real", "--lowercase"], ["chinese"], ["unspaced"]]


def encode(bench, corpus):
    text = bench.corpus(corpus)
    ours = models.ours(text)
    command = mtvocab("encode", ours.folder, stdin=text.both, prepare=ours.ready)

    def with_our_file(tool, env=None):
        return job("peers", f"tokens_{tool}", ours.folder, text.both, env=env, prepare=ours.ready)

    commands = {
        "mtvocab encode": command,
        "mtvocab encode, without `fast`": command.without_fast(),
        "mtvocab encode, release": command.released(),
        "`tokenizers` 0.23": with_our_file("tokenizers"),
        "`tokenizers` 1.0": with_our_file("tokenizers1", "tokenizers1"),
        "gigatoken": with_our_file("gigatoken", "gigatoken"),
        "SentencePiece": models.sentencepiece(text).count_tokens(text.both),
        "YouTokenToMe": models.youtokentome(text).count_tokens(text.both),
    }
    bench.race(f"Encoding {text}", commands, megabytes=text.megabytes)


def decode(bench):
    text = bench.corpus("100mb")
    theirs, ids = models.sentencepiece(text), text.folder / "sentencepiece.ids"

    def prepare():
        theirs.ready()
        once(ids, partial(_encode_with_sentencepiece, theirs.folder, text.both))

    ours = decoding(models.ours(text), text.both)
    commands = {
        "mtvocab decode": ours,
        "mtvocab decode, release": ours.released(),
        "SentencePiece": job("peers", "decode_sentencepiece", theirs.folder, ids, prepare=prepare),
    }
    bench.race(f"Decoding {text}, from lines of IDs", commands, megabytes=text.megabytes)


def decoding(model, text):
    """`mtvocab decode` on the IDs that the model gives the text."""
    ids = model.folder.with_suffix(".ids")

    def prepare():
        model.ready()
        once(ids, partial(_encode, model.folder, text))

    return mtvocab("decode", model.folder, stdin=ids, prepare=prepare)


def _encode(model, text, out):
    mtvocab("encode", model, stdin=text, stdout=out).measure()


def _encode_with_sentencepiece(model, text, out):
    job("peers", "encode_sentencepiece", model, text, out).measure()


def dataset(bench):
    text = bench.corpus("100mb")
    model = models.ours(text)
    run = partial(job, "ours", "dataset", model.folder, text.src, text.tgt, prepare=model.ready)
    commands = {
        "mtvocab `encode_dataset`": run("pair"),
        "mtvocab `encode_dataset`, without `fast`": run("pair").without_fast(),
        "mtvocab `encode_dataset`, release": run("pair").released(),
        "Batched `Dataset.map`, stock tokenizer": run("stock"),
    }
    bench.race(f"Encoding {text} as a `Dataset`", commands, inner=True, megabytes=text.megabytes)


def shortcuts(bench):
    """Switch off each shortcut of the bulk encoder in turn, with gigatoken and without."""
    for fast in (True, False):
        rows = {name: {"Without": name} for name in SHORTCUTS if bench.wants(name)}
        if not rows:
            return
        for corpus, *flags in SHORTCUT_TEXTS:
            text = bench.corpus(corpus)
            model = models.ours(text, "".join(["ours", *flags]), *flags)
            files, out = (model.folder, text.both), text.folder / "slowdowns"
            options = {"stdout": out, "prepare": model.ready, "fast": fast}
            job("shortcuts", "slowdowns", *files, *rows, **options).measure()
            for name, slowdown in json.loads(out.read_bytes()).items():
                rows[name][f"`{' '.join([corpus, *flags])}`"] = f"{slowdown:.2f}"
        title = f"Processor time of bulk encoding {'with' if fast else 'without'} `fast`"
        print_table(f"{title}, over that with all shortcuts", [*rows.values()])
