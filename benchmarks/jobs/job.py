"""A job is a function that runs as a process of its own: `python FILE NAME ARGUMENT...`.

What it returns is printed: a number of tokens, or its seconds without the imports.
"""

import itertools
import statistics
import sys
import timeit
from pathlib import Path


def run(jobs):
    name, *arguments = sys.argv[1:]
    if (result := jobs[name](*arguments)) is not None:
        print(result)


def batches(path, size=20_000):
    with Path(path).open(encoding="utf-8", newline="\n") as file:
        while batch := [line[:-1] for line in itertools.islice(file, size)]:
            yield batch


def seconds(work, repeat=1):
    """The median time of a call, with the garbage collector on as in any program."""
    return statistics.median(timeit.repeat(work, "gc.enable()", number=1, repeat=repeat))
