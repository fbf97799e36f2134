import ast

import mtvocab
from support import ROOT, SAMPLE, SAMPLE_ARGS, python

LAYERS = ["training", "formats", "analysis", "hf", "cli"]  # above all the other modules


def test_the_command_line_and_training_stay_light(tmp_path):
    code = """
import contextlib, sys, mtvocab
from mtvocab.cli.main import main
out, val, *inputs = sys.argv[1:]
with contextlib.suppress(SystemExit):
    main(["--help"])
assert main(["train", *inputs, "--out", out]) == main(["stats", out, val]) == 0
print(sorted(sys.modules.keys() & {"transformers", "datasets", "torch", "matplotlib"}))
"""
    assert python(code, tmp_path, SAMPLE / "val.de", *SAMPLE_ARGS).endswith("[]\n")


def test_every_public_name_resolves():
    assert [getattr(mtvocab, name).__name__ for name in mtvocab.__all__] == mtvocab.__all__


def test_imports_point_downward():
    def height(name):
        return LAYERS.index(name) if name in LAYERS else -1

    package = ROOT / "src" / "mtvocab"
    upward = [
        (path.name, node.module)
        for path in package.rglob("[!_]*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mtvocab.")
        if height(node.module.split(".")[1]) > height(path.relative_to(package).parts[0])
    ]
    assert upward == []
