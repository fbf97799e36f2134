"""Installed as users install it: outside the checkout, at both ends of the range of versions.

`newest` has the newest Python and gets the newest dependencies, without torch. `oldest` has the
oldest Python and the lowest version of every dependency and extra. Both must give what this
environment gives.
"""

import json
import re
import sys

import pytest

import mtvocab
from support import ROOT, SAMPLE, SAMPLE_ARGS, environment, files_in, run, sample, succeed

pytestmark = pytest.mark.external

IN_PYTHON = """
import json, pathlib, sys, mtvocab
assert pathlib.Path(mtvocab.__file__).is_relative_to(sys.prefix)
assert pathlib.Path(mtvocab.__file__).with_name("py.typed").exists()
assert all(getattr(mtvocab, name) for name in mtvocab.__all__)
pair = mtvocab.TranslationTokenizer.load("tok")
data = mtvocab.encode_dataset(mtvocab.load_parallel(*sys.argv[1:]), pair)
assert data[0]["input_ids"] == pair(data[0]["src"])["input_ids"]
print(json.dumps(list(data["labels"])))
"""


def outside(name, program, *arguments, **options):
    variables = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}
    return run(environment(name) / program, *arguments, env=variables, **options)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module", params=["newest", "oldest"])
def installed(request, wheel):
    """The name of an environment with mtvocab: from the repository, or from its wheel."""
    name = request.param
    origin = f"git+{ROOT.as_uri()}" if name == "newest" else wheel
    outside(name, "python", "-m", "pip", "uninstall", "--yes", "mtvocab")
    outside(name, "python", "-m", "pip", "install", origin)
    if name == "oldest":
        floors = run(sys.executable, ROOT / ".ci" / "floors").split()
        report = outside(name, "python", "-m", "pip", "install", "--dry-run", *floors)
        assert "Would install" not in report
    else:
        assert "torch==" not in outside(name, "python", "-m", "pip", "freeze")
    return name


def comparable(folder):
    """Without the files that record libraries' versions, and without the folder's own name."""
    return {
        name: data.replace(bytes(folder), b"")
        for name, data in files_in(folder).items()
        if not name.endswith((".parquet", "/config.json"))
    }


def test_it_trains_encodes_and_exports_as_here(tmp_path, monkeypatch, installed):
    (here := tmp_path / "here").mkdir()
    (there := tmp_path / "there").mkdir()
    monkeypatch.chdir(here)
    text = "\n".join(sample("de", "val")) + "\n"
    for arguments, stdin in [
        (["train", *SAMPLE_ARGS, "--vocab-size", 800, "--byte-fallback", "--out", "tok"], ""),
        (["encode", "tok"], text),
        (["decode", "tok"], "300 400 500\n"),
        (["stats", "tok", SAMPLE / "val.de", "--json"], ""),
        (["export", "tok", "--to", "eole", "--out", "eole"], ""),
    ]:
        printed = outside(installed, "mtvocab", *arguments, input=stdin, cwd=there)
        assert printed.replace(str(there), str(here)) == succeed(*arguments, stdin=stdin).out
    assert comparable(there) == comparable(here) != {}

    files = SAMPLE / "val.de", SAMPLE / "val.en"
    labels = json.loads(outside(installed, "python", "-c", IN_PYTHON, *files, cwd=there))
    pair = mtvocab.TranslationTokenizer.load("tok")
    assert labels == pair(text_target=sample("en", "val"))["input_ids"]


@pytest.mark.parametrize("installed", ["oldest"], indirect=True)
def test_the_lowest_extras_train_a_model_and_serve_it(tmp_path, installed):
    def example(name, *arguments):
        return outside(installed, "python", ROOT / "examples" / f"{name}.py", *arguments)

    assert "BLEU|nrefs:1" in example("train_translation", SAMPLE, "--out", tmp_path, "--steps", 3)
    test = SAMPLE / "test.de", SAMPLE / "test.en"
    greedy = "--beams", 1  # the two beam searches end an untrained model's lines differently
    table = example("serve_translation", tmp_path, *test, "--lines", 2, "--max-length", 8, *greedy)
    assert re.search(r"CTranslate2 float32 +[\d.]+ +[\d.]+ +100\.0%", table)
