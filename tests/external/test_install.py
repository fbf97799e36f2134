"""Installed as users install it: outside the checkout, and without torch."""

import sys

import pytest

from support import ROOT, SAMPLE_ARGS, environment, run

pytestmark = pytest.mark.external

CODE = """
import importlib.util, pathlib, sys, mtvocab
assert importlib.util.find_spec("torch") is None
assert pathlib.Path(mtvocab.__file__).is_relative_to(sys.prefix)
assert pathlib.Path(mtvocab.__file__).with_name("py.typed").exists()
tok = mtvocab.JointBPETokenizer.load("tok")
mtvocab.export_eole(tok, "eole")
print(*tok.encode("Ein Hund", add_special_tokens=False))
"""


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_trains_and_encodes(tmp_path, origin):
    tools, requirement = environment("bare"), f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    run(tools / "python", "-m", "pip", "uninstall", "--yes", "mtvocab")
    run(tools / "python", "-m", "pip", "install", requirement)
    run(tools / "mtvocab", "train", *SAMPLE_ARGS, "--out", "tok", cwd=tmp_path)
    ids = run(tools / "mtvocab", "encode", "tok", input="Ein Hund\n", cwd=tmp_path)
    assert ids == run(tools / "python", "-c", CODE, cwd=tmp_path) != "\n"
