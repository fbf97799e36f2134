"""Learning a vocabulary: beside the peers, as an extension, and in a sweep."""

import models
from commands import job, mtvocab
from places import WORK, public_data

EXACT, STOCK = "mtvocab `--exact`", "`tokenizers` 0.23"


def train(bench, corpus, *, exact=True):
    text = bench.corpus(corpus)
    entries = {
        "mtvocab": models.ours(text),
        "mtvocab, without `fast`": models.without_fast(text),
        "mtvocab, release": models.released(text),
    }
    if exact:
        entries[EXACT] = models.ours(text, "exact", "--exact")
        entries[STOCK] = models.peer(text, "tokenizers")
    entries |= {
        "SentencePiece": models.sentencepiece(text),
        "SentencePiece, 100,000 lines": models.sampling_sentencepiece(text),
        "YouTokenToMe": models.youtokentome(text),
    }
    ran = bench.race(
        f"Training {models.SIZE:,} tokens on {text}",
        {name: model.train for name, model in entries.items()},
        tokens={name: model.count_tokens(text.held_out) for name, model in entries.items()},
    )
    for one, other in ((EXACT, STOCK), ("mtvocab", "mtvocab, release")):
        if one in ran and other in ran:
            same = _merges(entries[one]) == _merges(entries[other])
            print(f"\n{one} has the merges of {other}: {same}")


def _merges(model):
    return job("ours", "digest_of_merges", model.folder).measure().last_word


def extend(bench):
    """To the size that training reaches, so that both learn about as many merges."""
    text, old_size = bench.corpus("100mb"), 8000
    old = models.ours(bench.corpus("2mb"), "small", size=old_size)
    inputs = ["--src", text.src, "--tgt", text.tgt, "--add", models.SIZE - old_size]
    out = ["--out", text.folder / "extended", "--overwrite"]
    commands = {
        "mtvocab extend": mtvocab("extend", old.folder, *inputs, *out, prepare=old.ready),
        "mtvocab train": models.ours(text).train,
    }
    bench.race(f"Extending {old_size:,} tokens to {models.SIZE:,} on {text}", commands)


def sweep(bench):
    def split(prefix, name):
        german, english = (public_data(f"multi30k/{name}.{code}.gz") for code in ("de", "en"))
        return [f"--{prefix}src", german, f"--{prefix}tgt", english]

    inputs = split("", "train")
    one = ["train", *inputs, "--out", WORK / "sweep", "--overwrite", "--vocab-size"]
    commands = {
        "mtvocab sweep: six sizes, joint and separate": mtvocab(
            "sweep", *inputs, *split("val-", "val")
        ),
        "mtvocab train, 32,000 tokens": mtvocab(*one, 32_000),
        "mtvocab train, 8,000 tokens": mtvocab(*one, 8000),
    }
    bench.race("A sweep on Multi30k", commands)
