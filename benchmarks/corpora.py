"""The corpora of the benchmarks. Each is made once, in the work folder."""

import gzip
import itertools
import os
import random
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("MTVOCAB_BENCHMARK_WORK", HERE / "work")).absolute()
DATA = Path(os.environ.get("MTVOCAB_TEST_DATA", HERE.parents[1] / "shared" / "data")).absolute()

HELD_OUT_EVERY = 100
DEBIAN_PACKAGES = ["trans-de-en", "dict-gcide", "fortunes", "fortunes-de"]


@dataclass(frozen=True)
class Corpus:
    src: Path
    tgt: Path
    both: Path  # for the peers that take one file
    held_out: Path

    @property
    def megabytes(self):
        return self.both.stat().st_size / 1e6


def corpus(name):
    folder = WORK / name
    made = Corpus(*(folder / part for part in ("src", "tgt", "both", "held_out")))
    if not (folder / "done").exists():
        print(f"Making the corpus {name}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        # Elsewhere, because every job's peak memory starts from this process's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write, made, name, folder).result()
        (folder / "done").touch()
    return made


def write(made, name, folder):
    with made.both.open("wb") as both, made.held_out.open("wb") as held_out:
        for path, lines in zip((made.src, made.tgt), MAKERS[name](folder), strict=True):
            with path.open("wb") as side:
                for number, line in enumerate(lines, 1):
                    for file in (side, both) if number % HELD_OUT_EVERY else (held_out,):
                        file.write(line.encode() + b"\n")


def synthetic(megabytes):
    """German and English lines with a Zipf tail of invented compounds, as in news text."""

    def make(folder):
        generator = DATA.parent / "tools" / "make_corpus.py"
        subprocess.run([sys.executable, generator, str(megabytes), folder / "raw"], check=True)
        for path in (folder / "raw.de", folder / "raw.en"):
            with path.open(encoding="utf-8", newline="\n") as file:
                yield (line[:-1] for line in file)
            path.unlink()

    return make


def real(folder):
    """What people wrote: two dictionaries and two collections of sayings, from Debian."""
    subprocess.run(["apt-get", "download", "-qq", *DEBIAN_PACKAGES], cwd=folder, check=True)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
    share = folder / "usr" / "share"

    def lines(data):
        cleaned = (" ".join(line.split()) for line in data.decode(errors="ignore").split("\n"))
        return [line for line in cleaned if len(line) > 1]

    def sayings(path):
        files = sorted(file for file in path.iterdir() if not file.suffix and file.is_file())
        return lines(b"".join(file.read_bytes() for file in files))

    entries = [line.split(" :: ") for line in lines((share / "trans/de-en").read_bytes())]
    german, english = zip(*(entry for entry in entries if len(entry) == 2), strict=True)
    webster = lines(gzip.decompress((share / "dictd/gcide.dict.dz").read_bytes()))
    yield [*german, *sayings(share / "games/fortunes/de")]
    yield [*english, *webster, *sayings(share / "games/fortunes")]


def unspaced(_):
    """50 MB of Chinese from a character bigram model of NTREX, in which few lines repeat."""
    following = defaultdict(list)
    for line in (DATA / "ntrex/news.zh").read_text(encoding="utf-8").split("\n"):
        for previous, char in itertools.pairwise("\n" + "".join(line.split()) + "\n"):
            following[previous].append(char)
    rng = random.Random(0)

    def lines(size):
        while size > 0:
            line, char = "", "\n"
            while (char := rng.choice(following[char])) != "\n" or len(line) < 10:
                line += char.strip()
            size -= len(line.encode()) + 1
            yield line

    return lines(25e6), lines(25e6)


MAKERS = {
    "100mb": synthetic(100),
    "1gb": synthetic(1000),
    "real": real,
    "unspaced": unspaced,
}
