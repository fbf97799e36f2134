"""The generated reference leaves nothing out. `.ci/run` builds the whole site strictly."""

import html
import inspect
import re
import sys

import pytest

import mtvocab
from mtvocab.cli.main import COMMANDS, command_named
from support import ROOT, on_sample, run, sample


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    run(sys.executable, "-m", "mkdocs", "build", "--no-strict", "--site-dir", site, cwd=ROOT)
    return {page.stem: page.read_text(encoding="utf-8") for page in site.glob("reference/*.html")}


def entries(reference):
    return set(re.findall(r'<h\d id="(mtvocab\.[^"]+)"', reference["python"]))


def test_every_public_name_and_method_is_there(reference):
    wanted = {f"mtvocab.{name}" for name in mtvocab.__all__}
    for kind in (mtvocab.JointBPETokenizer, mtvocab.TranslationTokenizer):
        ours = [base for base in kind.__mro__ if base.__module__.startswith("mtvocab.")]
        members = {name for base in ours for name, value in vars(base).items() if callable(value)}
        wanted |= {f"mtvocab.{kind.__name__}.{name}" for name in members if name[0] != "_"}
    assert wanted - entries(reference) == set()


@pytest.mark.parametrize("name", sorted({*mtvocab.__all__} - {"MtvocabError", "MtvocabWarning"}))
def test_a_public_name_explains_every_argument_and_has_an_example(name):
    public = getattr(mtvocab, name)
    arguments = inspect.signature(public).parameters.values()
    named = [argument.name for argument in arguments if argument.kind != argument.VAR_KEYWORD]
    assert [argument for argument in named if f"`{argument}`" not in public.__doc__] == []
    assert ">>>" in public.__doc__


def test_the_returned_types_are_there(reference):
    tok, texts = on_sample(), {"de": sample("de"), "en": sample("en")}
    stats, swept = (
        mtvocab.analyze_corpus(tok, texts),
        mtvocab.sweep(texts, val=texts, sizes=[200, 300]),
    )
    results = [stats, stats.texts["de"], swept, swept.rows[0]]
    results += [tok.show("Hund"), mtvocab.analyze_tokenizer(tok)]
    kinds = {f"{type(result).__module__}.{type(result).__name__}" for result in results}
    assert kinds - entries(reference) == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_there_with_its_options(reference, name):
    section = reference["commands"].partition(f'<h2 id="mtvocab-{name}">')[2].partition("<h2")[0]
    words = set(re.findall(r"[\w-]+", html.unescape(re.sub("<[^>]*>", "", section))))
    for key, field in command_named(name).model_fields.items():
        option = field.alias or key
        listed = bool({"--" + option.replace("_", "-"), option.upper()} & words)
        assert listed == (key != "escapes_marker"), option  # that one follows from others


def test_examples_are_shown_as_code(reference):
    assert "&gt;&gt;&gt;" in reference["python"]
    assert "<blockquote>" not in reference["python"]
