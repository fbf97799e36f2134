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


WITHOUT_DATA = "mtvocab/without-data"  # a key of pytest's cache


def pytest_addoption(parser):
    parser.addoption(
        "--skipped-for-data",
        action="store_true",
        help="run only the tests that the last run skipped for want of test data",
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("skipped_for_data"):
        wanted = set(config.cache.get(WITHOUT_DATA, []))
        items[:] = [item for item in items if item.nodeid in wanted]


def pytest_terminal_summary(terminalreporter, config):
    skipped = terminalreporter.stats.get("skipped", [])
    without_data = [each.nodeid for each in skipped if "MTVOCAB_TEST_DATA" in str(each.longrepr)]
    if without_data:
        config.cache.set(WITHOUT_DATA, without_data)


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
