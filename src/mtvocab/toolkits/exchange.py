"""Runs every export and every import, for the commands and for Python.

`export` and `read_tokenizer` are the two drivers, and `TOOLKITS` has the part that varies.
`identify` tells whose file a path is.
"""

import contextlib
import functools
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from mtvocab._support.files import STDIN, name_of, open_bytes, refuse_lfs_pointer, require_file
from mtvocab._support.output import backup_advice
from mtvocab._support.protection import protecting_inputs
from mtvocab.core.folder import TOKENIZER
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.corpus.corpora import Corpus, all_lines
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError, UsageError, option, quote, suggest, warn, worded
from mtvocab.formats.agreement import Agreement, encoder, limit_of, probes_for
from mtvocab.formats.manifest import MANIFEST, mixed_files, write_export
from mtvocab.formats.paths import is_hub_name
from mtvocab.opening import Opened, open_tokenizer
from mtvocab.settings import Options
from mtvocab.specials import BOS_ID, EOS_ID, UNK_ID
from mtvocab.toolkits import (
    codes,
    eole,
    fairseq,
    huggingface,
    marian,
    sentencepiece,
    vocabulary_files,
)
from mtvocab.toolkits.ctranslate2 import folder as ctranslate2
from mtvocab.toolkits.eole.vocab_file import specials_in_use
from mtvocab.toolkits.fairseq import could_be_dictionary
from mtvocab.toolkits.interface import (
    Exported,
    ExportJob,
    Toolkit,
    first_lines,
    name_of_option,
    refuse_inexact,
)
from mtvocab.toolkits.listing import refuse_companion
from mtvocab.verifying.findings import Judge

# An import asks them in this order whether a path is theirs.
TOOLKITS = {
    "eole": eole.TOOLKIT,
    "sentencepiece": sentencepiece.TOOLKIT,
    "huggingface": huggingface.TOOLKIT,
    "marian": marian.TOOLKIT,
    "fairseq": fairseq.TOOLKIT,
    "json": vocabulary_files.JSON,
    "subword-nmt": codes.SUBWORD_NMT,
    "fastbpe": codes.FASTBPE,
    "ctranslate2": ctranslate2.TOOLKIT,
}
EXPORT_OPTIONS = {name: kit.export_options for name, kit in TOOLKITS.items() if kit.export}
IMPORT_OPTIONS = {name: kit.import_options for name, kit in TOOLKITS.items()}

# A token can hold a space only if a tab parts it from its count.
_COUNTED_ROW = r"[^\t]+\t *-?\d+\s*|[^ ]+ +-?\d+\s*"
# What a file is if most of its lines have one of these shapes, which few tokens have.
_OTHER_FILES = {
    r"[\w.-]+ *[:=]( .*)?|[\w.-]+=.+|- .+": "a config file",
    r"<[/?!]?\w.* .*>|<\w+>.*</\w+>": "XML or HTML",
    r'"?[^ ]*[^\d ]"?[,;]\d+': "a CSV table",
    r".+ .+|.{8,}[。！？]|.{60,}": "running text",
}

_Chosen = TypeVar("_Chosen", bound=Options)


def export_tokenizer(
    tokenizer: Any,
    folder: str | os.PathLike[str],
    to: str = "eole",
    model: Any = None,
    **options: Any,
) -> Path:
    """Write the files with which another toolkit gives our IDs, and return the path to give it.

    That is its config if it has one, and else the folder. The export checks itself, and writes
    nothing if an ID would differ. The notes of `verify` say what the toolkit does in its own way.

    - `tokenizer`: one of our two classes, or its folder, file or name on the Hub.
    - `folder`: where to write.
    - `to`: `"eole"`, `"sentencepiece"`, `"marian"`, `"fairseq"` or `"ctranslate2"`.
    - `model`: for CTranslate2, the Marian or Bart model to convert, or its folder. By default it
      is the model in the tokenizer's folder.
    - `options`: the toolkit's own, named as the flags of `mtvocab export` are.

    >>> from tempfile import TemporaryDirectory
    >>> from sentencepiece import SentencePieceProcessor
    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=267, byte_fallback=True)
    >>> tok.train(["low low lot"], verbose=False)
    >>> with TemporaryDirectory() as folder:
    ...     model = export_tokenizer(tok, folder, to="sentencepiece") / "joint.model"
    ...     SentencePieceProcessor(str(model)).encode_as_pieces("low")
    ['▁lo', 'w']
    """
    return export(tokenizer, folder, to, options, model=model).path


@protecting_inputs()
def export_eole(
    tokenizer: Any,
    folder: str | os.PathLike[str],
    *,
    src: Texts | None = None,
    tgt: Texts | None = None,
    counts: bool = True,
    corpus: Sequence[Sequence[str | os.PathLike[str]]] = (),
    val_corpus: Sequence[Sequence[str | os.PathLike[str]]] = (),
    relative: bool = False,
) -> Path:
    """Write a folder from which EOLE trains with our IDs, and return the path of its `eole.yaml`.

    - `tokenizer`: one of our two classes, or its folder, file or name on the Hub.
    - `folder`: where to write. If it has an `eole.yaml`, your own keys in that are kept. One
      that would change an ID stops the export.
    - `src`, `tgt`: sentences or `Path`s to count the tokens' frequencies on. By default they are
      those of training.
    - `counts`: whether to write frequencies at all.
    - `corpus`, `val_corpus`: the text to train and validate on, as a list of `(source file, target
      file)` or `(source file, target file, language)`. That language's tag starts each source.
      A tokenizer with tags needs the language, which is `"none"` for no tag.
    - `relative`: whether paths start from the folder, in which EOLE is then to be run.

    >>> from tempfile import TemporaryDirectory
    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=11)
    >>> tok.train(["low low lot"], verbose=False)
    >>> with TemporaryDirectory() as folder:
    ...     "src_vocab_size: 11" in export_eole(tok, folder).read_text()
    True
    """
    texts = {side: text for side, text in (("src", src), ("tgt", tgt)) if text is not None}
    options = {"counts": counts, "corpus": corpus, "val_corpus": val_corpus, "relative": relative}
    return export(tokenizer, folder, "eole", options, texts=as_corpora(texts)).path


@protecting_inputs()
def export(
    tokenizer: Any,
    folder: str | os.PathLike[str],
    to: str,
    options: Mapping[str, Any],
    *,
    model: Any = None,
    texts: Sequence[Corpus] = (),
) -> Exported:
    """Open a tokenizer, have the toolkit `to` make and check its files, and write all or none."""
    chosen = _options_of(EXPORT_OPTIONS, "export to", to, options)
    toolkit = TOOLKITS[to]
    assert toolkit.export  # since it has export options
    if model is not None and not toolkit.converts_model:
        takers = [name for name, other in TOOLKITS.items() if other.converts_model]
        raise UsageError(
            f"An export to {to} holds the vocabulary alone. Leave out model, or export to one of "
            f"{takers}."
        )
    data = open_tokenizer(tokenizer).as_ours("an export")
    if isinstance(model, str | os.PathLike):
        model = Path(model).expanduser()
    elif model is None and toolkit.converts_model:
        model = open_tokenizer(tokenizer, with_weights=True).path

    job = ExportJob(data, Path(folder).expanduser(), model, texts)
    exported = toolkit.export(job, chosen)
    write_export(job.folder, to, exported.files, exported.editable)
    return exported


class Imported(NamedTuple):
    """Holds the result of an import."""

    data: TokenizerData  # its `original_ids` are the numbering of what was given
    toolkit: str  # that it was read as
    remarks: list[str]  # the lines of the command's summary


def read_tokenizer(
    given: Any, toolkit: str | None, options: Mapping[str, Any], texts: Sequence[Corpus] = ()
) -> Imported:
    """Import a path, a name on the Hub or a tokenizer object, and measure it, on `texts` too.

    Without `toolkit`, the content tells whose it is.
    """
    with _Copies() as copies:
        if not isinstance(given, str | os.PathLike):
            path = copies.of_tokenizer(open_tokenizer(given), f"the {type(given).__name__}")
        elif toolkit in (None, "huggingface") and is_hub_name(given):
            path = copies.of_tokenizer(open_tokenizer(given), os.fspath(given))
        else:
            path = copies.of_file(Path(given).expanduser())
        toolkit = identify(path) if toolkit is None else toolkit
        chosen = _options_of(IMPORT_OPTIONS, "import from", toolkit, options)
        files = {key: copies.of_file(value) for key, value in chosen if isinstance(value, Path)}
        _refuse_wrong_files(path, TOOLKITS[toolkit])

        data, judges, left_open = TOOLKITS[toolkit].convert(path, chosen.model_copy(update=files))
        measure = functools.partial(_measured, texts=texts, approximate=chosen.approximate)
        source, results = measure(data.source, judges[0])
        target, more = measure(data.target, judges[1]) if data.separate_target else (None, [])
        data = replace(data, source=source, separate_target=target)
        notes = [side.note for side in data.vocabularies().values() if side.note]
        remarks = [copies.renamed(line) for line in (*results, *more, *notes)]
    _warn_of_unknown_start(data)
    return Imported(data, toolkit, [*dict.fromkeys(remarks), *left_open])


def _refuse_wrong_files(path: Path, toolkit: Toolkit) -> None:
    """Refuse another toolkit's file, one that is no vocabulary, and a mixture of two exports."""
    owner = owner_of(path)
    if not owner:
        _refuse_non_vocabulary(path)
    elif owner not in toolkit.also_reads and not toolkit.owns(path):
        raise MtvocabError(
            f"{path}: is {TOOLKITS[owner].file_kind}, not one of {toolkit.title}'s "
            "files. Give it to `mtvocab import` or import_tokenizer without naming a format."
        )
    if mixed := mixed_files(path):
        raise MtvocabError(
            f"{path}: {quote(mixed)} are not the files that {MANIFEST} lists: an export was "
            f"interrupted, or they were changed. Export again.{backup_advice(path)}"
        )


def _measured(
    vocabulary: Vocabulary, judge: Judge | None, texts: Sequence[Corpus], *, approximate: bool
) -> tuple[Vocabulary, list[str]]:
    """Compare an import with its judge, and refuse any difference unless it is `approximate`.

    Return the vocabulary, and a sentence for each measurement that found no difference. An accepted
    difference is a warning. One on the probe lines also stays with the vocabulary as its note.
    """
    if texts and not (judge and judge.own_code):
        warn("Your text is not used: there is no subword model to run on it, or no program for it.")
    if not judge:
        return vocabulary, []
    path, owner = judge.cause.place, judge.encoder.library
    if not judge.own_code:
        return vocabulary, [f"{path}: not measured against {owner}, which is not installed"]

    ours, theirs = encoder(vocabulary.backend, vocabulary.original_ids), judge.encoder.encode_lines
    on_probes = Agreement(ours, theirs, judge.limits).probe(probes_for(vocabulary.backend))
    on_text = Agreement(ours, theirs, judge.limits)
    for lines in all_lines(texts):
        on_text.compare(lines.to_pylist())

    results = []
    for agreement, kind in ((on_probes, "probe lines"), (on_text, "lines of your text")):
        if agreement.differing:
            difference = _difference(agreement, kind, owner)
            refuse_inexact(path, difference, approximate=approximate)
            warn(difference)
        elif agreement.lines:
            results.append(f"{path}: {_sameness(agreement, kind, owner)}")
    if on_probes.differing:
        vocabulary = replace(vocabulary, note=_difference(on_probes, "probe lines", owner))
    return vocabulary, results


def _sameness(agreement: Agreement, kind: str, owner: str) -> str:
    excused = "; ".join(limit.text for limit in agreement.limits_met)
    but = f", but other IDs to: {excused}" if excused else ""
    return f"gives the IDs of {owner} on all {agreement.lines:,} {kind}{but}"


def _difference(agreement: Agreement, kind: str, owner: str) -> str:
    examples = [example.line for example in agreement.examples]
    limit = limit_of(examples[0], agreement.limits)
    why = f" The first is {limit.text}: {limit.reason}." if limit else ""
    return (
        f"The import gives other IDs than {owner} on {agreement.differing:,} of "
        f"{agreement.lines:,} {kind}, such as {quote(examples, 160)}.{why}"
    )


def _warn_of_unknown_start(data: TokenizerData) -> None:
    """Warn if `original_ids` would start a decoder from the embedding of unknown text."""
    old_ids = data.target.original_ids
    if old_ids and old_ids[BOS_ID] == old_ids[UNK_ID] != old_ids[EOS_ID]:
        warn(
            "No token is named that a decoder starts from, so original_ids lead <bos> to the "
            f"unknown token. When you reorder a model with them, give row {BOS_ID} what its "
            "decoder started from: zeros for Marian, the row of <pad> for T5."
        )


def identify(path: Path, remedy: str = "") -> str:
    """Return the toolkit to read a path as. A list of words that nobody claims is EOLE's.

    A file that several toolkits would number differently is refused. `remedy` is for a caller
    whose user cannot name the toolkit.
    """
    if owner := owner_of(path):
        return owner
    if path.is_dir():
        raise MtvocabError(
            f"{path}: holds no export, no trained EOLE model and no Hugging Face tokenizer. "
            "Name the vocabulary file or the subword model in it."
        )
    _refuse_non_vocabulary(path)
    lines = first_lines(path)
    if could_be_dictionary(path):
        if path.name.startswith("dict."):
            return "fairseq"
        toolkits = ["eole", "fairseq"]
    elif "</s>" in lines and not {*lines} >= {*specials_in_use(lines)}:
        toolkits = ["eole", "marian", "ctranslate2"]  # they add missing specials in other places
    else:
        return "eole"
    choices = (worded(command=f"--from {name}", python=option("format", name)) for name in toolkits)
    raise MtvocabError(
        f"{path}: several toolkits read rows such as {quote(lines[0])}, and give them other IDs. "
        + (remedy or f"Say whose it is: {' or '.join(choices)}.")
    )


def owner_of(path: Path) -> str | None:
    """Return the toolkit that a path certainly belongs to, if there is one."""
    if not path.is_dir():
        require_file(path)
        refuse_lfs_pointer(path)
        refuse_companion(path)
    return next((name for name, toolkit in TOOLKITS.items() if toolkit.owns(path)), None)


def _refuse_non_vocabulary(path: Path) -> None:
    """Refuse a file whose lines would pass for tokens, though it is plainly something else."""
    lines = first_lines(path)
    rows = [line for line in lines if not re.fullmatch(_COUNTED_ROW, line)]
    for pattern, kind in _OTHER_FILES.items():
        found = [line for line in rows if re.fullmatch(pattern, line.strip())]
        if 2 * len(found) > len(lines):
            raise MtvocabError(
                f"{path}: is no vocabulary: it looks like {kind}, with lines such as "
                f"{quote(found[0], 60)}. Give a vocabulary file or a subword model, or learn one "
                "from text with `mtvocab train`."
            )


def _options_of(
    classes: Mapping[str, type[_Chosen]], verb: str, toolkit: str, options: Mapping[str, Any]
) -> _Chosen:
    """Return the toolkit's one of `classes`, given `options`. An error names whose option it is."""
    if toolkit not in classes:
        raise UsageError(f"There is no {verb} {quote(toolkit)}. {suggest(str(toolkit), classes)}")
    for key in options:
        takers = [name for name, other in classes.items() if key in other.model_fields]
        if toolkit in takers:
            continue
        if takers:
            remedy = f"It is for {' and '.join(takers)}."
        elif own := classes[toolkit].model_fields:
            remedy = suggest(key, own)
        else:
            remedy = "It has none."
        name = name_of_option(key)
        raise UsageError(f"{name} is not an option of the {verb} {toolkit}. {remedy}")
    return classes[toolkit].parse(options, name_of_option)


class _Copies(contextlib.AbstractContextManager["_Copies"]):
    """Makes temporary files of what is no file, since a toolkit looks into one before reading it.

    An error from within the block has the names that the user gave in place of the copies'.
    """

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self._names: dict[str, str] = {}

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._scratch.cleanup()
        if isinstance(error, MtvocabError):
            error.args = (self.renamed(str(error)),)

    def of_file(self, path: Path) -> Path:
        """Return a copy of `path` if it is a pipe, and else `path` itself."""
        if path != STDIN and (path.is_file() or path.is_dir() or not path.exists()):
            return path
        copy = Path(tempfile.mkdtemp(dir=self._scratch.name), path.name)
        self._names[str(copy)] = name_of(path)
        with open_bytes(path, decompress=False) as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        return copy

    def of_tokenizer(self, tokenizer: Opened, name: str) -> Path:
        """Have its own library save a tokenizer, and return the file or folder."""
        native, folder = tokenizer.native, Path(tempfile.mkdtemp(dir=self._scratch.name))
        if tokenizer.data and tokenizer.path:  # one of ours, from the Hub
            return tokenizer.path
        self._names |= dict.fromkeys(map(str, (folder / TOKENIZER, folder / "model", folder)), name)
        if tokenizer.source.library == "sentencepiece":
            (folder / "model").write_bytes(native.serialized_model_proto())
            return folder / "model"
        if tokenizer.source.library == "tokenizers":
            native.save(str(folder / TOKENIZER))
        else:
            native.save_pretrained(folder)
            huggingface.save_model_config(native.name_or_path, folder)
        return folder

    def renamed(self, message: str) -> str:
        """Return a message with the user's names in place of the copies'."""
        for copy, name in self._names.items():
            message = message.replace(copy, name)
        return message
