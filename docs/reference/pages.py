"""MkDocs hooks: the README as the first page, and the reference from the code."""

import contextlib
import functools
import io
import os
import re
from pathlib import Path
from unittest import mock

import griffe
from mkdocs.structure.files import File

import mtvocab
from mtvocab.cli.main import COMMANDS, main

DOCS = Path(__file__).resolve().parent.parent
README = DOCS.parent / "README.md"
_LINK = re.compile(r"\[([^\]\n]*)\]\((?!https?:|#)([^)#\s]+)(#[^)]*)?\)")

JOBS = {
    "The two tokenizers": "JointBPETokenizer TranslationTokenizer",
    "Feeding a model": "load_parallel encode_dataset prepare_batch",
    "Adapting a checkpoint": "extend_tokenizer shrink_tokenizer adapt_model token_changes",
    "Moving to another toolkit": "export_tokenizer import_tokenizer verify",
    "EOLE": "export_eole import_eole read_eole_vocab write_eole_vocab Vocab",
    "Measuring": "sweep compare analyze_corpus analyze_tokenization_quality analyze_tokenizer",
    "Errors and warnings": "MtvocabError MtvocabWarning",
}


def on_files(files, config):
    files.append(File.generated(config, "index.md", content=README.read_text(encoding="utf-8")))


def on_page_markdown(markdown, page, **_):
    in_site = DOCS / page.file.src_uri
    in_clone = README if page.is_homepage else in_site
    markdown = _LINK.sub(functools.partial(_relinked, in_clone.parent, in_site.parent), markdown)
    sections = {"public names": _names, "returned types": _returned_types, "commands": _commands}
    for name, entries in sections.items():
        if (marker := f"<!-- {name} -->") in markdown:
            markdown = markdown.replace(marker, "\n\n".join(entries()))
    return markdown


def _relinked(old_folder, new_folder, link):
    """A link for the site. One to a file that only a clone has gives way to the file's name."""
    text, target, anchor = link.groups("")
    path = (old_folder / target).resolve()
    if path == README:
        path = DOCS / "index.md"
    elif not path.exists():
        return link[0]  # MkDocs reports it
    elif not path.is_relative_to(DOCS):
        name = path.relative_to(DOCS.parent).as_posix()
        return text if name in text else f"{text} (`{name}`)"
    return f"[{text}]({os.path.relpath(path, new_folder)}{anchor})"


def _names():
    for job, names in JOBS.items():
        yield f"## {job}"
        yield from (f"::: mtvocab.{name}" for name in names.split())


def _returned_types():
    """Our classes that a public name returns or holds, however indirectly."""
    package = griffe.load("mtvocab", search_paths=[DOCS.parent / "src"])
    public = [package[name].final_target for name in mtvocab.__all__]
    found = list(public)
    for item in found:  # which grows
        for annotation in _results(item):
            found += [kind for kind in _our_classes(annotation, package) if kind not in found]
    returned = sorted(found[len(public) :], key=lambda kind: kind.name)
    return [f"::: {kind.path}" for kind in returned]


def _results(item):
    if item.is_class:
        members = (member for name, member in item.all_members.items() if name[0] != "_")
        return [annotation for member in members for annotation in _results(member)]
    return [item.returns if item.is_function else item.annotation]


def _our_classes(annotation, package):
    parts = annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else ()
    for part in parts:
        path = getattr(part, "canonical_path", "")
        if path.startswith("mtvocab."):
            target = package[path.removeprefix("mtvocab.")]
            if target.is_class:
                yield target.final_target if target.is_alias else target


def _commands():
    for name in COMMANDS:
        with (
            mock.patch.dict(os.environ, COLUMNS="100"),
            contextlib.redirect_stdout(io.StringIO()) as printed,
            contextlib.suppress(SystemExit),
        ):
            main([name, "--help"])
        yield f"## `mtvocab {name}`\n\n```text\n{printed.getvalue()}```"
