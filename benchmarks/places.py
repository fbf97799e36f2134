"""Where the benchmarks read and write."""

import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
WORK = Path(os.environ.get("MTVOCAB_BENCHMARK_WORK", HERE / "work")).absolute()
ENVS = Path(os.environ.get("MTVOCAB_ENVS", ROOT / ".envs")).absolute()
DATA = Path(os.environ.get("MTVOCAB_TEST_DATA", ROOT.parent / "shared" / "data")).absolute()


def public_data(name):
    if not (DATA / name).exists():
        sys.exit(f"{DATA / name} is absent. docs/performance.md says how to get the data.")
    return DATA / name
