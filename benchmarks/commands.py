"""What the benchmarks run: whole processes, timed from outside."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from places import ENVS, HERE, ROOT, WORK


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float
    last_word: bytes


@dataclass(frozen=True)
class Command:
    words: tuple
    stdin: Path = Path(os.devnull)
    stdout: Path | None = None
    env: str | None = None  # of `.ci/environments`; made on first use
    prepare: Callable = lambda: None  # makes what the command reads, and is not timed
    release: bool = False  # run the version that `--release` names
    fast: bool = True  # with mtvocab's extra of that name

    def without_fast(self):
        return replace(self, fast=False)

    def released(self):
        return replace(self, release=True)

    def measure(self, package=None):
        """Run it once. `package` is a folder with another version of mtvocab."""
        self.prepare()
        program, *arguments = map(str, self.words)
        # An installed package has its bytecode, so a checkout may keep its own.
        variables = {**os.environ, "HF_HOME": str(WORK / "cache"), "PYTHONDONTWRITEBYTECODE": ""}
        if package or not self.fast:
            variables["PYTHONPATH"] = str(package or _hiding_gigatoken())
        words = [_programs(self.env) / program if self.env else sys.executable, *arguments]
        with (
            self.stdin.open("rb") as source,
            self.stdout.open("w+b") if self.stdout else tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            start = time.perf_counter()
            process = subprocess.Popen(words, stdin=source, stdout=out, stderr=err, env=variables)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            if status:
                err.seek(0)
                raise RuntimeError(f"{words[:12]} failed:\n{err.read().decode()[-3000:]}")
            out.seek(max(out.tell() - 100, 0))
            return Measurement(seconds, usage.ru_maxrss / 1024, b"".join(out.read().split()[-1:]))


def mtvocab(*arguments, **options):
    return Command(("python", "-m", "mtvocab", *arguments), **options)


def job(file, name, *arguments, **options):
    """A function of a file in `jobs/`."""
    return Command(("python", HERE / "jobs" / f"{file}.py", name, *arguments), **options)


def _hiding_gigatoken():
    """A folder for `PYTHONPATH` that gives gigatoken a version which mtvocab does not use."""
    record = WORK / "without-fast" / "gigatoken-0.dist-info"
    record.mkdir(parents=True, exist_ok=True)
    (record / "METADATA").write_text("Name: gigatoken\nVersion: 0\n")
    return record.parent


def _programs(env):
    if not (ENVS / env).exists():
        subprocess.run([ROOT / ".ci" / "environments", env], check=True)
    return ENVS / env / "bin"
