"""The README, the manual and the notebooks run as they stand.

On each page, the `bash` and `python` blocks run in order, in a fresh folder. `sh` blocks install
things or take long, and do not run. A `text` block that follows one is its output. The Python runs
in this process, which has already paid for its imports. A page that uses Spark, the Hub or another
toolkit's program is an external test. So are the slow ones that build a model, and the notebooks.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from support import ROOT, download, environment, run, shared

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
BLOCK = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"\s*```text\n(.*?)```", re.DOTALL)
CHECKPOINT = "google-t5/t5-small"
PROGRAMS = {"eole": "eole", "pymarian": "marian"}  # each with its environment


def uses_the_hub(code):
    return CHECKPOINT in code


def read(page):
    return page.read_text(encoding="utf-8")


SPARK_PAGE = ROOT / "docs" / "spark.md"
RUN_HERE = [page for page in PAGES if BLOCK.search(read(page)) and page != SPARK_PAGE]


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("data/sample", "configs"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


def go_online(checkout, monkeypatch):
    """Let new processes reach the Hub. This one stays offline, and finds the download."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    download(CHECKPOINT)
    (checkout / "data" / "ntrex").symlink_to(shared("ntrex"))


def environments_of(page):
    scripts = "".join(code for kind, code in BLOCK.findall(read(page)) if kind == "bash")
    return [name for program, name in PROGRAMS.items() if re.search(f"(?m)^{program} ", scripts)]


def code_of(page):
    if page.suffix == ".ipynb":
        return read(page)
    return "".join(code for _, code in BLOCK.findall(read(page)))


def as_test(page):
    code = code_of(page)
    is_external = uses_the_hub(code) or environments_of(page) or "MarianMTModel(" in code
    return pytest.param(page, id=page.stem, marks=[pytest.mark.external] if is_external else [])


@pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")
@pytest.mark.parametrize("page", [as_test(page) for page in RUN_HERE])
def test_a_page_runs(checkout, monkeypatch, capsys, page):
    folders = [Path(sys.executable).parent, *map(environment, environments_of(page))]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)), prepend=os.pathsep)
    monkeypatch.chdir(checkout)
    if uses_the_hub(code_of(page)):
        go_online(checkout, monkeypatch)
    text, names = read(page), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front, so that an error gives the line of the page.
        code = "\n" * text.count("\n", 0, block.start(2)) + block[2]
        if block[1] == "bash":
            out = run("bash", "-eo", "pipefail", "-c", code, page.name, stdin=subprocess.DEVNULL)
        else:
            exec(compile(code, page, "exec"), names)
            out = capsys.readouterr().out
        if shown := OUTPUT.match(text, block.end()):
            assert shown[1] in out


@pytest.mark.external
def test_the_spark_page_runs(checkout):
    """In a process of its own: Java outlives a session, and keeps its first working folder."""
    run(sys.executable, "-c", code_of(SPARK_PAGE), cwd=checkout)
    assert (checkout / "runs" / "encoded" / "_SUCCESS").exists()


def test_the_pages_can_be_followed_in_one_checkout():
    """A command refuses an output that exists, and a `save` would replace another page's."""
    names = [name for page in PAGES for name in set(re.findall(r"runs/[\w.-]+", code_of(page)))]
    assert names
    assert {name for name in names if names.count(name) > 1} == set()


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", read(page))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


@pytest.mark.external
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(checkout, monkeypatch, path):
    monkeypatch.setenv("TRAINING_STEPS", "5")
    (checkout / "notebooks").mkdir()
    if uses_the_hub(code_of(path)):
        go_online(checkout, monkeypatch)
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": checkout / "notebooks"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("text/html" in output.get("data", {}) for output in outputs)
