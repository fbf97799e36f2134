"""The corpora by name, as files. `python benchmarks/corpora.py NAME...` makes them ahead."""

import gzip
import itertools
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from places import WORK, public_data

HELD_OUT_EVERY = 100


@dataclass(frozen=True)
class Corpus:
    folder: Path

    @property
    def src(self):
        return self.folder / "src"

    @property
    def tgt(self):
        return self.folder / "tgt"

    @property
    def both(self):
        """For the peers that take one file."""
        return self.folder / "both"

    @property
    def held_out(self):
        return self.folder / "held_out"

    @property
    def megabytes(self):
        return self.both.stat().st_size / 1e6

    def __str__(self):
        return f"`{self.folder.name}` ({self.megabytes:,.1f} MB)"


def once(path, make):
    """The file or folder that `make(path)` writes, unless an earlier run finished it."""
    done = path.with_name(f".{path.name}.done")
    if not (done.exists() and path.exists()):
        print(f"Making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        # Elsewhere, because the peak memory of every job starts from that of this process.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make, path).result()
        done.touch()
    return path


def corpus(name, scale=1):
    folder = WORK / name if scale == 1 else WORK / f"scale-{scale}" / name
    return Corpus(once(folder, partial(_write, name, scale)))


def _write(name, scale, folder):
    folder.mkdir(exist_ok=True)
    made = Corpus(folder)
    with made.both.open("wb") as both, made.held_out.open("wb") as held_out:
        for path, lines in zip((made.src, made.tgt), map(iter, _sides(name, scale)), strict=True):
            with path.open("wb") as side:
                while block := list(itertools.islice(lines, 1000 * HELD_OUT_EVERY)):
                    held_out.write(_joined(block[::HELD_OUT_EVERY]))
                    del block[::HELD_OUT_EVERY]
                    side.write(data := _joined(block))
                    both.write(data)


def _sides(name, scale):
    import debian  # here, to keep NumPy and Arrow out of the measuring process
    import synthetic

    if name == "multi30k":
        files = [public_data(f"multi30k/train.{code}.gz") for code in ("de", "en")]
        sides = [gzip.decompress(file.read_bytes()).decode().splitlines() for file in files]
        return [lines[: int(len(lines) * scale)] for lines in sides]
    if name == "unspaced":
        return [synthetic.unspaced(seed, 25 * scale) for seed in (0, 1)]
    if name in ("real", "chinese"):
        read = debian.german_and_english if name == "real" else debian.chinese
        return [lines[: int(len(lines) * scale)] for lines in read(WORK / "debian" / name)]
    megabytes = {"2mb": 2, "10mb": 10, "100mb": 100, "1gb": 1000}[name] * scale
    return [synthetic.with_compounds(language, megabytes) for language in ("de", "en")]


def _joined(lines):
    return "\n".join([*lines, ""]).encode()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(corpus(name))
