"""The README, the manual, the notebooks and the example run as they stand.

On each page, the `bash` and `python` blocks run in order, in a fresh folder. `sh` blocks install
things or take long, and do not run.
"""

import os
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from support import ROOT, environment, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
BLOCK = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def checkout(tmp_path):
    for name in ("data", "configs"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.external] * (page.stem == "eole"))
        for page in PAGES
        if BLOCK.search(page.read_text())
    ],
)
def test_a_page_runs(checkout, page):
    folders = [Path(sys.executable).parent, *([environment("eole")] if page.stem == "eole" else [])]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    script = "import subprocess\n"
    for language, code in BLOCK.findall(page.read_text()):
        shell = f"subprocess.run(['bash', '-eo', 'pipefail', '-c', {code!r}], check=True)\n"
        script += code if language == "python" else shell
    output = run(sys.executable, "-c", script + "print('done')", cwd=checkout, env={"PATH": path})
    assert output.endswith("done\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(checkout, monkeypatch, path):
    monkeypatch.setenv("TRAINING_STEPS", "5")
    (checkout / "notebooks").mkdir()
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": checkout / "notebooks"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("text/html" in output.get("data", {}) for output in outputs)


def test_the_translation_script_runs(checkout):
    script = ROOT / "examples" / "train_translation.py"
    output = run(
        sys.executable, script, "data/sample", "--out", "model", "--steps", 3, cwd=checkout
    )
    for part in ("BLEU|nrefs:1|case:mixed", "chrF2|", "Wiese. ->"):
        assert part in output
    assert (checkout / "model" / "tokenizer.json").exists()
