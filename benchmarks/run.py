"""Run mtvocab beside its peers, alternating, in whole processes, and print Markdown tables.

    python benchmarks/run.py [SUITE...] [--rounds 3]

`docs/performance.md` explains the suites. Run nothing else meanwhile.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from corpora import DATA, HERE, WORK, corpus

ENVS = Path(os.environ.get("MTVOCAB_ENVS", HERE.parent / ".envs")).absolute()
MTVOCAB = [sys.executable, "-m", "mtvocab"]
SIZE = 32_000
SENTENCEPIECE_SAMPLE = 100_000


def tools(env):
    if not (ENVS / env).exists():
        subprocess.run([HERE.parent / ".ci" / "environments", env], check=True)
    return ENVS / env / "bin"


def job(name, *arguments, env=None):
    return [tools(env) / "python" if env else sys.executable, HERE / "jobs.py", name, *arguments]


def measure(command, stdin=os.devnull):
    """Seconds, peak megabytes and the last word printed."""
    environment = {**os.environ, "HF_HOME": str(WORK / "cache")}
    with (
        Path(stdin).open() as source,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdin=source, stdout=out, stderr=err, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            err.seek(0)
            sys.exit(f"{command} failed:\n{err.read().decode()[-3000:]}")
        out.seek(max(out.tell() - 100, 0))
        return seconds, usage.ru_maxrss / 1024, b"".join(out.read().split()[-1:])


def race(title, commands, rounds, *, stdin=os.devnull, inner=False, megabytes=None, tokens=None):
    """Print each command's median time, and the first one's time as a share of it."""
    runs = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            seconds, peak, printed = measure(command, stdin)
            runs[name].append((float(printed) if inner else seconds, peak))
    rows = []
    ours = statistics.median(seconds for seconds, _ in next(iter(runs.values())))
    for name, results in runs.items():
        times, peaks = zip(*results, strict=True)
        median = statistics.median(times)
        row = {"": name, "Seconds": f"{median:.1f}" if median > 2 else f"{median:.2f}"}
        if rounds > 1:
            row["Range"] = f"{min(times):.1f}–{max(times):.1f}"
        row |= {"Ours / this": f"{ours / median:.2f}", "Peak MB": f"{max(peaks):,.0f}"}
        if megabytes:
            row["MB/s"] = f"{megabytes / median:.1f}"
        if tokens:
            row["Held-out tokens"] = f"{int(measure(tokens[name])[2]):,}"
        rows.append(row)
    lines = [rows[0], ["---", *["--:"] * (len(rows[0]) - 1)], *(row.values() for row in rows)]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def trainers(name):
    """For each tool: its folder, the command that trains, and the job that counts tokens."""
    text = corpus(name)

    def entry(key, train, counter, env=None):
        out = WORK / name / key
        out.mkdir(exist_ok=True)
        return out, train(out), partial(job, f"tokens_{counter}", out, env=env)

    def ours(*flags):
        inputs = ["--src", text.src, "--tgt", text.tgt, "--vocab-size", SIZE, "--overwrite"]
        return lambda out: [*MTVOCAB, "train", *inputs, "--out", out, *flags]

    def peer(tool, *more, env=None):
        return lambda out: job(f"train_{tool}", text.both, out, SIZE, *more, env=env)

    sampling = peer("sentencepiece", SENTENCEPIECE_SAMPLE)
    return {
        "mtvocab": entry("ours", ours(), "mtvocab"),
        "mtvocab --exact": entry("exact", ours("--exact"), "mtvocab"),
        "tokenizers 0.23": entry("stock", peer("tokenizers"), "tokenizers"),
        "SentencePiece": entry("sp", peer("sentencepiece"), "sentencepiece"),
        "SentencePiece, 100,000 lines": entry("sample", sampling, "sentencepiece"),
        "YouTokenToMe": entry("yttm", peer("yttm", env="yttm"), "yttm", "yttm"),
    }


def model(name, tool):
    out, train, _ = trainers(name)[tool]
    if not any(out.iterdir()):
        measure(train)
    return out


def train(name, rounds, skip=()):
    text, entries = corpus(name), {k: v for k, v in trainers(name).items() if k not in skip}
    race(
        f"Training {SIZE:,} tokens on `{name}` ({text.megabytes:.0f} MB)",
        {tool: command for tool, (_, command, _) in entries.items()},
        rounds,
        tokens={tool: count(text.held_out) for tool, (_, _, count) in entries.items()},
    )
    if "tokenizers 0.23" in entries:
        exact, stock = (
            json.loads((entries[tool][0] / "tokenizer.json").read_bytes())["model"]["merges"]
            for tool in ("mtvocab --exact", "tokenizers 0.23")
        )
        print(f"\n`--exact` has the stock trainer's merges: {exact == stock}")


def encode(name, rounds):
    text, ours = corpus(name), model(name, "mtvocab")
    commands = {
        "mtvocab, bulk encoder": job("tokens_mtvocab", ours, text.both),
        "mtvocab encode": [*MTVOCAB, "encode", ours],
        "tokenizers 0.23": job("tokens_tokenizers", ours, text.both),
        "tokenizers 1.0": job("tokens_tokenizers1", ours, text.both, env="tokenizers1"),
        "gigatoken": job("tokens_gigatoken", ours, text.both, env="gigatoken"),
        "SentencePiece": job("tokens_sentencepiece", model(name, "SentencePiece"), text.both),
        "YouTokenToMe": job("tokens_yttm", model(name, "YouTokenToMe"), text.both, env="yttm"),
    }
    title = f"Encoding `{name}` ({text.megabytes:.0f} MB)"
    race(title, commands, rounds, stdin=text.both, megabytes=text.megabytes)


def dataset(rounds):
    text = corpus("100mb")
    run = partial(job, "dataset", model("100mb", "mtvocab"), text.src, text.tgt)
    commands = {"encode_dataset": run("bulk"), "Dataset.map, batched": run("map")}
    race("Encoding a `Dataset`", commands, rounds, inner=True, megabytes=text.megabytes)
    shutil.rmtree(WORK / "cache")


def eole(rounds):
    text, ours, out = corpus("100mb"), model("100mb", "mtvocab"), WORK / "eole"
    out.mkdir(exist_ok=True)
    subwords = {"src_subword_model": str(model("100mb", "SentencePiece") / "sp.model")}
    config = {
        "data": {"corpus": {"path_src": str(text.src), "path_tgt": str(text.tgt)}},
        "save_data": str(out / "data"),
        "src_vocab": str(out / "built.vocab"),
        "share_vocab": True,
        "overwrite": True,
        "n_sample": -1,
        "num_threads": os.cpu_count(),
        "transforms": ["sentencepiece"],
        "transforms_configs": {"sentencepiece": subwords},
    }
    (out / "build.yaml").write_text(json.dumps(config))
    export = [*MTVOCAB, "export", ours, "--out", out, "--overwrite"]
    commands = {
        "mtvocab export, counting anew": [*export, "--src", text.src, "--tgt", text.tgt],
        "mtvocab export, counts from training": export,
        "eole build_vocab": [tools("eole") / "eole", "build_vocab", "-config", out / "build.yaml"],
    }
    race("Token frequencies for EOLE, on `100mb`", commands, rounds)

    rows = (f"▁Wörter{rank}\t{10**7 // rank}\n" for rank in range(1, 1_000_001))
    (out / "million.vocab").write_text("".join(rows), encoding="utf-8")
    read = partial(job, "read_vocab", out / "million.vocab")
    commands = {"read_eole_vocab": read("ours"), "EOLE's reader": read("eole", env="eole")}
    race("Reading a vocabulary of a million rows", commands, rounds, inner=True)


def sweep(rounds):
    def split(prefix, name):
        files = [DATA / f"multi30k/{name}.{language}.gz" for language in ("de", "en")]
        return [f"--{prefix}src", files[0], f"--{prefix}tgt", files[1]]

    one = [*MTVOCAB, "train", *split("", "train"), "--out", WORK / "multi30k", "--overwrite"]
    commands = {
        "sweep: six sizes, joint and separate": [
            *[*MTVOCAB, "sweep", *split("", "train"), *split("val-", "val")]
        ],
        "train: 32,000, the largest": [*one, "--vocab-size", SIZE],
        "train: 8,000": one,
    }
    race("A sweep on Multi30k", commands, rounds)


SUITES = {
    "train": partial(train, "100mb"),
    "train-real": partial(train, "real"),
    "train-unspaced": partial(train, "unspaced", skip=["mtvocab --exact", "tokenizers 0.23"]),
    "train-1gb": partial(train, "1gb", skip=["mtvocab --exact", "tokenizers 0.23"]),
    "encode": partial(encode, "100mb"),
    "encode-unspaced": partial(encode, "unspaced"),
    "dataset": dataset,
    "eole": eole,
    "sweep": sweep,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    for suite in args.suites or SUITES:
        SUITES[suite](args.rounds)
