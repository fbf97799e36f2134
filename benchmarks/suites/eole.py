"""Token frequencies and vocabulary files, beside EOLE's own code."""

import json
import os

import models
from commands import Command, job, mtvocab


def frequencies(bench):
    text = bench.corpus("100mb")
    ours, theirs, out = models.ours(text), models.sentencepiece(text), text.folder / "eole"
    config = {
        "data": {"corpus": {"path_src": str(text.src), "path_tgt": str(text.tgt)}},
        "save_data": str(text.folder / "eole-data"),
        "src_vocab": str(text.folder / "eole.vocab"),
        "share_vocab": True,
        "overwrite": True,
        "n_sample": -1,
        "num_threads": os.cpu_count(),
        "transforms": ["sentencepiece"],
        "transforms_configs": {
            "sentencepiece": {"src_subword_model": str(theirs.folder / "sp.model")}
        },
    }
    (path := text.folder / "build_vocab.yaml").write_text(json.dumps(config))
    export = ["export", ours.folder, "--to", "eole", "--out", out, "--overwrite"]
    commands = {
        "mtvocab export, counting anew": mtvocab(
            *export, "--src", text.src, "--tgt", text.tgt, prepare=ours.ready
        ),
        "mtvocab export, counts from training": mtvocab(*export, prepare=ours.ready),
        "eole build_vocab": Command(
            ("eole", "build_vocab", "-config", path), env="eole", prepare=theirs.ready
        ),
    }
    bench.race(f"Token frequencies for EOLE, on {text}", commands)


def vocabulary_file(bench):
    count, path = round(1_000_000 * bench.scale), bench.corpus("2mb").folder / "large.vocab"
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"▁Wörter{rank}\t{10**7 // rank}\n" for rank in range(1, count + 1))
    commands = {
        "mtvocab `read_eole_vocab`": job("ours", "read_vocab", path),
        "EOLE's reader": job("peers", "read_vocab", path, env="eole"),
    }
    bench.race(f"Reading a vocabulary of {count:,} rows", commands, inner=True)
