import subprocess
import sys
from pathlib import Path

import mtvocab
from support import ROOT, SAMPLE, SAMPLE_ARGS, python, run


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
    report = run(Path(sys.executable).with_name("lint-imports"), "--no-cache", cwd=ROOT)
    assert " 0 broken" in report


def test_the_process_leaves_pandas_until_a_dataset_needs_it(tmp_path):
    def imports_pandas(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "mtvocab", "train", *arguments]
        done = subprocess.run([*command, "--overwrite", "--out", tmp_path], capture_output=True)
        assert done.returncode == 0, done.stderr[-1000:]
        return b"pandas.core" in done.stderr

    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "train.csv").write_text("de,en\nein Hund,a dog\n")
    columns = ["--src-column", "de", "--tgt-column", "en"]
    assert not imports_pandas(*SAMPLE_ARGS)
    assert imports_pandas("--dataset", tmp_path / "data", *columns)
