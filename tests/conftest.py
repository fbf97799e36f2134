import atexit
import functools
import gc
import os
import shutil
import tempfile

import pytest
from hypothesis import settings

# Before `datasets` is imported: the tests start with an empty cache and never use the network.
_cache = tempfile.mkdtemp(prefix="mtvocab-tests-")
atexit.register(shutil.rmtree, _cache, ignore_errors=True)
os.environ |= {"HF_HOME": _cache, "HF_HUB_OFFLINE": "1", "MPLBACKEND": "agg"}
os.environ["OMP_NUM_THREADS"] = "1"  # the workers share the cores
os.environ.pop("HF_DATASETS_CACHE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers(config):
    """The whole suite is shared among the cores. Chosen files run in this process."""
    return 0 if config.getoption("file_or_dir") else min(os.cpu_count(), 4)


def pytest_collection_finish(session):
    """Spare the garbage collector from searching torch and `transformers` again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Gives the folder of a pretrained family's checkpoint, which tests must not change."""
    from checkpoints import save_checkpoint

    # A new folder for each attempt, since one that skips for want of data is not cached.
    return functools.cache(
        lambda family: save_checkpoint(family, tmp_path_factory.mktemp("checkpoint") / family)
    )
