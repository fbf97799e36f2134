"""Calls of the Python classes, timed without the imports."""

from functools import partial

import models
from commands import job


def _large(bench):
    return models.ours(bench.corpus("100mb"))


def _beside_stock(bench, title, name, model, *files):
    run = partial(job, "ours", name, model.folder, *files, prepare=model.ready)
    commands = {
        "mtvocab `TranslationTokenizer`": run("pair"),
        "mtvocab `TranslationTokenizer`, release": run("pair").released(),
        "Stock `AutoTokenizer`": run("stock"),
    }
    bench.race(title, commands, inner=True)


def load(bench):
    _beside_stock(bench, f"Loading {models.SIZE:,} tokens", "load", _large(bench))


def batch_decode(bench):
    text = bench.corpus("2mb")
    title = f"`batch_decode` on {text}, in padded batches"
    _beside_stock(bench, title, "batch_decode", _large(bench), text.both)


def dropout(bench, corpus):
    """The release and the stock tokenizer both use the dropout of `tokenizers`."""
    text = bench.corpus(corpus)
    model = models.ours(text, size=8000) if corpus == "multi30k" else _large(bench)
    epoch = job("ours", "dropout_dataset", model.folder, text.src, text.tgt, prepare=model.ready)
    commands = {"mtvocab": epoch, "mtvocab, release": epoch.released()}
    bench.race(f"BPE-dropout on {text}, in an epoch of `encode_dataset`", commands, inner=True)
    _beside_stock(bench, f"BPE-dropout on {text}, in calls", "dropout", model, text.src, text.tgt)


def show(bench):
    sizes = {
        models.SIZE: _large(bench),
        1000: models.ours(bench.corpus("2mb"), "tiny", size=1000),
    }
    commands = {}
    for size, model in sizes.items():
        command = job("ours", "show", model.folder, prepare=model.ready)
        commands[f"mtvocab, {size:,} tokens"] = command
        commands[f"mtvocab, {size:,} tokens, release"] = command.released()
    bench.race("`show` on one sentence", commands, inner=True)
