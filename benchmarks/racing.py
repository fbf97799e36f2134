"""Run commands in turn, round after round, and print their figures as a Markdown table."""

import re
import statistics
from dataclasses import dataclass
from pathlib import Path

import corpora


@dataclass(frozen=True)
class Bench:
    """The options of a run, which every suite is given."""

    rounds: int
    patience: float
    scale: float
    only: str
    skip: str | None
    release: Path | None

    def corpus(self, name):
        return corpora.corpus(name, self.scale)

    def race(self, title, commands, *, inner=False, megabytes=None, tokens=None):
        """Print each command's median time, and the first one's as a share of it.

        With `inner`, a command prints its own time. `tokens` has, for each command, another that
        prints a number of tokens. Returns the names of the rows that ran.
        """
        runs = {name: [] for name, command in commands.items() if self._wanted(name, command)}
        for _ in range(self.rounds):
            for name, done in runs.items():
                if not done or sum(run.seconds for run in done) < self.patience:
                    command = commands[name]
                    done.append(command.measure(self.release if command.release else None))
        rows, first = [], None
        for name, done in runs.items():
            times = [float(run.last_word) if inner else run.seconds for run in done]
            median = statistics.median(times)
            first = first or median
            row = {"": name, "Seconds": _figure(median)}
            if self.rounds > 1:
                spread = f"{_figure(min(times))}–{_figure(max(times))}"
                row["Range"] = spread if len(times) > 1 else "one run"
            row["First / this"] = f"{first / median:.2f}"
            row["Peak MB"] = f"{max(run.peak_megabytes for run in done):,.0f}"
            if megabytes:
                row["MB/s"] = f"{megabytes / median:.1f}"
            if tokens:
                row["Held-out tokens"] = f"{int(tokens[name].measure().last_word):,}"
            rows.append(row)
        if rows:
            print_table(title, rows)
        return list(runs)

    def _wanted(self, name, command):
        return self.wants(name) and (self.release or not command.release)

    def wants(self, name):
        """Say whether --only and --skip let the row of this name run."""
        return re.search(self.only, name) and not (self.skip and re.search(self.skip, name))


def _figure(seconds):
    return f"{seconds:.1f}" if seconds >= 2 else f"{seconds:#.3g}"


def print_table(title, rows):
    """Print rows, each a dict from heading to text, as a Markdown table."""
    heads = list(rows[0])
    lines = [heads, ["---", *["--:"] * (len(heads) - 1)], *(row.values() for row in rows)]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
