"""The same text in other shapes: as records, as many files, as many languages."""

import layouts
import models
from commands import mtvocab
from suites.coding import decoding

MANY = 200


def _from_records(text, suffix):
    path = layouts.records(text, suffix)
    inputs = ["--dataset", path, "--src-column", "de", "--tgt-column", "en"]
    return models.ours(text, "from-records", inputs=inputs).train


def json_lines(bench):
    text = bench.corpus("100mb")
    commands = {
        "mtvocab, JSON Lines": _from_records(text, ".jsonl"),
        "mtvocab, JSON Lines, release": _from_records(text, ".jsonl").released(),
        "mtvocab, text files": models.ours(text).train,
    }
    bench.race(f"Training on {text}", commands)


def documents(bench):
    """Files that are one document. The text files show what training itself costs."""
    large, small = bench.corpus("100mb"), bench.corpus("10mb")
    commands = {}
    for name, suffix in (("TMX", ".tmx"), ("JSON array", ".json")):
        for text in (large, small):
            commands[f"mtvocab, {name}, {text}"] = _from_records(text, suffix)
    for text in (large, small):
        commands[f"mtvocab, text files, {text}"] = models.ours(text).train
    bench.race("Training on ten times the text, and on one", commands)


def stats(bench):
    text, model = bench.corpus("2mb"), models.ours(bench.corpus("100mb"))
    many = mtvocab("stats", model.folder, *layouts.parts(text, MANY), prepare=model.ready)
    commands = {
        f"mtvocab, {MANY} files": many,
        f"mtvocab, {MANY} files, release": many.released(),
        "mtvocab, one file": mtvocab("stats", model.folder, text.both, prepare=model.ready),
    }
    bench.race(f"`stats` on {text}", commands)


def languages(bench):
    text, by_name = bench.corpus("100mb"), {}
    for count in (MANY, 2):
        inputs = ["--lang", *(f"l{path.stem}={path}" for path in layouts.parts(text, count))]
        model = models.ours(text, f"tags-{count}", "--language-tags", "auto", inputs=inputs)
        by_name[f"mtvocab, {count} languages and tags"] = model
    bench.race(f"Training on {text}", {name: model.train for name, model in by_name.items()})
    commands = {name: decoding(model, text.both) for name, model in by_name.items()}
    bench.race(f"Decoding {text}", commands)
