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
    """One pass over the text. The stock tokenizer uses the dropout of `tokenizers`."""
    text = bench.corpus(corpus)
    model = models.ours(text, size=8000) if corpus == "multi30k" else _large(bench)
    files = (model.folder, text.src, text.tgt)
    calls = partial(job, "ours", "dropout", *files, prepare=model.ready)
    epoch = job("ours", "dropout_dataset", *files, prepare=model.ready)
    commands = {
        "mtvocab `encode_dataset`": epoch,
        "mtvocab `encode_dataset`, release": epoch.released(),
        "mtvocab `TranslationTokenizer`": calls("pair"),
        "mtvocab `TranslationTokenizer`, release": calls("pair").released(),
        "Stock `AutoTokenizer`": calls("stock"),
    }
    bench.race(f"BPE-dropout on {text}", commands, inner=True)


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
