import functools

import pytest

from checkpoints import save_checkpoint


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Gives the folder of a family's checkpoint, which tests share and must not change."""
    root = tmp_path_factory.mktemp("checkpoints")
    return functools.cache(lambda family: save_checkpoint(family, root / family))
