"""Run mtvocab beside its peers, in turn and as whole processes, and print Markdown tables.

`docs/performance.md` has the method, and says how to get the data. Run nothing else meanwhile.
"""

import argparse
import importlib.util
import io
import math
import shutil
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path

from places import ROOT, WORK
from racing import Bench
from suites import calls, checkpoints, coding, eole, growth, inputs, spaces, spark, training

SUITES = {
    "train": partial(training.train, corpus="100mb"),
    "train-real": partial(training.train, corpus="real"),
    "train-unspaced": partial(training.train, corpus="unspaced", exact=False),
    "train-1gb": partial(training.train, corpus="1gb", exact=False),
    "extend": training.extend,
    "shrink-checkpoint": checkpoints.shrink,
    "verify": checkpoints.verify,
    "sweep": training.sweep,
    "encode": partial(coding.encode, corpus="100mb"),
    "encode-chinese": partial(coding.encode, corpus="chinese"),
    "encode-unspaced": partial(coding.encode, corpus="unspaced"),
    "shortcuts": coding.shortcuts,
    "decode": coding.decode,
    "dataset": coding.dataset,
    "batch-decode": calls.batch_decode,
    "dropout": partial(calls.dropout, corpus="multi30k"),
    "dropout-new-words": partial(calls.dropout, corpus="2mb"),
    "load": calls.load,
    "show": calls.show,
    "json-lines": inputs.json_lines,
    "documents": inputs.documents,
    "stats": inputs.stats,
    "spaces": spaces.with_and_without,
    "languages": inputs.languages,
    "symbols": growth.symbols,
    "long-line": growth.long_line,
    "spark": partial(spark.beside_one_machine, corpus="100mb"),
    "spark-1gb": partial(spark.beside_one_machine, corpus="1gb"),
    "eole": eole.frequencies,
    "eole-file": eole.vocabulary_file,
}


def package_of(release):
    """The folder from which a checkout's or a commit's mtvocab is imported."""
    if Path(release, "src", "mtvocab").is_dir():
        return Path(release, "src").absolute()
    archive = subprocess.check_output(["git", "archive", release, "src"], cwd=ROOT)
    shutil.rmtree(WORK / "release", ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(WORK / "release", filter="data")
    return WORK / "release" / "src"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    add("--rounds", type=int, default=3, help="how often each row runs (default: 3)")
    add(
        "--patience",
        type=float,
        default=math.inf,
        metavar="SECONDS",
        help="repeat a row only until it has run this long",
    )
    add("--only", default="", metavar="REGEX", help="only the rows so named, such as mtvocab")
    add("--skip", metavar="REGEX", help="leave out the rows so named")
    add("--release", type=package_of, metavar="PATH_OR_COMMIT", help="add rows for that version")
    add("--scale", type=float, default=1, help="of the corpora: 0.02 checks that the suites run")
    options = vars(parser.parse_args())
    names = options.pop("suites") or list(SUITES)
    if unknown := set(names) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    if not importlib.util.find_spec("gigatoken"):
        parser.error('the benchmarks need the extra `fast`: pip install -e ".[dev]"')
    failed = []
    for name in names:
        try:
            SUITES[name](Bench(**options))
        except RuntimeError as error:  # a long run goes on to the other suites
            print(error, file=sys.stderr)
            failed.append(name)
    shutil.rmtree(WORK / "cache", ignore_errors=True)
    if failed:
        sys.exit(f"These suites failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
