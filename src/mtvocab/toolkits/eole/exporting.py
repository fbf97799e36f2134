"""Makes the files from which EOLE trains with our IDs: vocabulary, subword model and config.

The parallel files that the config names are checked first. Of an `eole.yaml` that is already there,
whatever the user has added is kept, with its layout and its comments.
"""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field
from tokenizers import Tokenizer

from mtvocab._support.files import read_text, refuse_cr_line_ends, require_file, text_size
from mtvocab._support.protection import allow_replacing, refuse_input
from mtvocab.core.backend import tags_of
from mtvocab.core.pipeline import tag_for
from mtvocab.core.vocabulary import ROLES, TokenizerData, Vocabulary
from mtvocab.corpus.corpora import text_file
from mtvocab.corpus.lines import read_blocks, read_lines
from mtvocab.errors import MtvocabError, UsageError, option, quote, worded
from mtvocab.formats.manifest import MANIFEST
from mtvocab.formats.sentencepiece.writing import SubwordModel, subword_model
from mtvocab.opening import of_ours
from mtvocab.settings import TextSettings
from mtvocab.specials import BOS_TOKEN, SPECIAL_ROLES
from mtvocab.toolkits.eole.config import (
    EXPORTED_CONFIG,
    expand_variables,
    parse_keys,
    parse_yaml,
    read_eole_config,
)
from mtvocab.toolkits.eole.transforms import HARD_EOS, NEWLINE, TOKENIZERS
from mtvocab.toolkits.eole.verifying import check_config
from mtvocab.toolkits.eole.vocab_file import Vocab, vocab_bytes
from mtvocab.toolkits.interface import (
    Exported,
    ExportJob,
    ToolkitOptions,
    by_stem,
    framing_notes,
    tag_notes,
)
from mtvocab.training.counting import LanguageCounts, count_words
from mtvocab.training.pieces import PieceCounts, count_tokens
from mtvocab.verifying.findings import Findings

# "fr=train.de,train.fr" as a flag; (source, target) or (source, target, language) in Python.
CorpusSpec = str | tuple[Path, Path] | tuple[Path, Path, str]

_VALIDATION_FILES = {"src": "valid.src", "tgt": "valid.tgt"}

_NO_TAG = "none"  # as a language
_FLAG_VALUE = re.compile(r"(?:(?P<language>[^=,/]+)=)?(?P<src>[^,]+),(?P<tgt>[^,]+)")

_HEADER = """\
# Add `model`, `training` and, if it is not here, `data`. Then run `eole train -config eole.yaml`.
# The exported keys keep EOLE's IDs equal to the tokenizer's: `mtvocab verify` checks any change.
"""
_EXPORTED_CORPUS_PREFIX = "exported_"
_SHARED_KEYS = ("data", "transforms", "transforms_configs")  # partly ours, partly the user's

Values = dict[str, Any]


class EoleExportOptions(ToolkitOptions):
    """Holds the options of an export to EOLE."""

    src: tuple[Path, ...] = Field(
        (), description="count frequencies on this source text, not as in training"
    )
    tgt: tuple[Path, ...] = Field((), description="and on this target text")
    counts: bool = Field(True, description="--no-counts writes a token-only vocabulary")
    corpus: tuple[CorpusSpec, ...] = Field(
        (), description="files to train on, as SOURCE,TARGET; fr=SOURCE,TARGET adds the tag of fr"
    )
    val_corpus: tuple[CorpusSpec, ...] = Field((), description="files to validate on, likewise")
    relative: bool = Field(False, description="write paths that start from the export's folder")


def export(job: ExportJob, options: EoleExportOptions) -> Exported:
    """Make the files, with frequencies counted on the given text if there is any."""
    data, folder, path = job.data, job.folder, job.folder / EXPORTED_CONFIG
    texts = job.texts or [
        text_file(file, role) for role in ROLES for file in getattr(options, role)
    ]
    if texts and not options.counts:
        raise UsageError(
            f"There is text to count tokens on, but {option('counts', False)} writes no "
            "counts. Leave out one of the two."
        )
    vocabularies = by_stem(data)
    models = {stem: subword_model(v, "EOLE", fillers=True) for stem, v in vocabularies.items()}
    training = [_parallel_files(spec, data, copied=False) for spec in options.corpus]
    validation = [_parallel_files(spec, data, copied=True) for spec in options.val_corpus]

    ours = _exported_keys(job, models, training, bool(validation), relative=options.relative)
    files = _validation_files(validation, data.source.backend, folder) if validation else {}
    files[EXPORTED_CONFIG] = _config_text(path, ours).encode()
    counted = count_words(texts, progress=not job.texts)
    for stem, model in models.items():
        text = [words for side, words in counted.items() if stem in ("joint", side)]
        counts = _frequencies(vocabularies[stem], model.settings, text) if options.counts else None
        name = f"{stem}.vocab"
        files[name] = vocab_bytes(Vocab(model.pieces, counts), str(folder / name))
        files[f"{stem}.model"] = model.proto
    if path.is_file() and read_text(path).strip():
        _check_kept_keys(data, path, files)
    allow_replacing(path)

    remarks = [*framing_notes(data, "EOLE", adds_eos=False), *tag_notes(data, "`eole predict`")]
    if options.counts and not (texts or all(side.token_counts for side in vocabularies.values())):
        remarks.append(
            "The tokenizer has no saved frequencies, so the vocabulary is token-only. To count "
            f"them, give {option('src', 'FILE')} and {option('tgt', 'FILE')}."
        )
    keys = "model and training" if training else "data, model and training"
    next_step = f"Add {keys} to {path}{', and run EOLE in its folder' if options.relative else ''}"
    editable = [EXPORTED_CONFIG, *_VALIDATION_FILES.values()]
    return Exported(files, path, next_step, remarks, editable)


def _frequencies(
    vocabulary: Vocabulary, settings: TextSettings, text: Sequence[LanguageCounts]
) -> tuple[int, ...] | None:
    """Return how often each token occurs in `text`, or else occurred in training, if known."""
    pieces = {str(number): PieceCounts(side.words, settings) for number, side in enumerate(text)}
    counts = count_tokens(pieces, vocabulary.backend) if text else vocabulary.token_counts
    if not counts:
        return None
    return tuple(map(sum, zip(*(side.tolist() for side in counts.values()), strict=True)))


def _check_kept_keys(data: TokenizerData, path: Path, files: Mapping[str, bytes]) -> None:
    """Refuse to write `files` if `verify` would then reject the config at `path`."""
    findings = Findings(of_ours(data), path)
    with tempfile.TemporaryDirectory(prefix="mtvocab-") as staged:
        for name, content in files.items():
            Path(staged, name).write_bytes(content)
        try:
            check_config(findings, read_eole_config(path, Path(staged)))
            differences = findings.verdict(str(path)).differences
            problems = [f"{found.place}: {found.cause} {found.remedy}" for found in differences]
        except MtvocabError as error:
            problems = [str(error)]
    if problems:
        raise MtvocabError(
            "\n".join(problems).replace(staged, str(path.parent))
            + "\nNothing was exported: with your keys, EOLE would not give the tokenizer's IDs."
        )


@dataclass(frozen=True)
class ParallelFiles:
    """Names one corpus: two aligned files, and the tag of the target's language."""

    src: Path
    tgt: Path
    tag: int | None  # the ID that goes in front of each source


def _parallel_files(spec: CorpusSpec, data: TokenizerData, *, copied: bool) -> ParallelFiles:
    """Return the corpus that `spec` names, or refuse files that EOLE would misread.

    A corpus without a language or tags of its own has the tokenizer's `tgt_lang`. With `copied`,
    EOLE gets a copy of the text, so the files may be compressed.
    """
    src, tgt, language = _parse_spec(spec)
    for path in (src, tgt):
        require_file(path)
        if not path.is_file():
            raise MtvocabError(
                f"{path}: is a pipe, which can be read only once. Save it as a file."
            )
        if not copied and text_size(path) is None:
            raise MtvocabError(f"{path}: EOLE reads only plain text. Decompress it first.")
        if not copied:
            refuse_cr_line_ends(path)
    sizes = [sum(map(len, read_blocks(path))) for path in (src, tgt)]
    if sizes[0] != sizes[1]:
        raise MtvocabError(
            f"{src} has {sizes[0]:,} lines and {tgt} has {sizes[1]:,}, and EOLE would pair them up "
            "all the same. Give files that are aligned line by line."
        )
    backend = data.source.backend
    tags = tuple(tags_of(backend).values())
    if language is None and tags and not next(read_lines(src), "").startswith(tags):
        language = data.tgt_lang
        if language is None:
            named = worded(command=f"LANGUAGE={src},{tgt}", python="(source, target, language)")
            raise UsageError(
                f"{src}: starts with none of the tokenizer's tags, {quote(tags)}. Name the target "
                f"language, as in {named}, or give the language {_NO_TAG!r} to add no tag."
            )
    tag = None if language is None or language == _NO_TAG else tag_for(backend, language)
    return ParallelFiles(src, tgt, tag)


def _validation_files(
    corpora: Sequence[ParallelFiles], backend: Tokenizer, folder: Path
) -> dict[str, bytes]:
    """Return the files for `folder` that hold all validation text, with the tags typed in.

    EOLE takes only one such corpus. And it would save that corpus's prefix with the model, which
    then puts it in front of every sentence that it translates, into whichever language.
    """
    for path in (folder / name for name in _VALIDATION_FILES.values()):
        refuse_input(path)
        if path.exists() and not (folder / MANIFEST).exists():  # people use these names too
            raise MtvocabError(
                f"{path}: is not from an earlier export, and the copy of the validation text "
                "would replace it. Nothing was written. Export to another folder."
            )
    sources, targets = [], []
    for corpus in corpora:
        tag = "" if corpus.tag is None else f"{backend.id_to_token(corpus.tag)} "
        sources += [f"{tag}{line}\n" for line in read_lines(corpus.src)]
        targets += [f"{line}\n" for line in read_lines(corpus.tgt)]
    return {
        _VALIDATION_FILES["src"]: "".join(sources).encode(),
        _VALIDATION_FILES["tgt"]: "".join(targets).encode(),
    }


def _parse_spec(spec: CorpusSpec) -> tuple[Path, Path, str | None]:
    """Return the source file, the target file and the target's language, if that is given."""
    names: Sequence[str | os.PathLike[str]]
    if not isinstance(spec, str):
        names, language = spec[:2], spec[2] if len(spec) == 3 else None
    elif found := _FLAG_VALUE.fullmatch(spec):
        names, language = found.group("src", "tgt"), found["language"]
    else:
        shape = worded(
            command="SOURCE,TARGET, or with the target's language, as in fr=train.de,train.fr",
            python="a list of (source, target) or (source, target, language)",
        )
        raise UsageError(f"{quote(spec)} is no corpus. Give {shape}.")
    src, tgt = (Path(name).expanduser() for name in names)
    return src, tgt, language


@dataclass(frozen=True)
class ExportedKeys:
    """Holds the part of the config that the export decides."""

    top_level: Values
    sentencepiece: Values  # the options of that transform
    corpora: list[Values]
    valid: Values | None  # the validation corpus


def _exported_keys(
    job: ExportJob,
    models: Mapping[str, SubwordModel],
    training: Sequence[ParallelFiles],
    has_validation: bool,
    *,
    relative: bool,
) -> ExportedKeys:
    """Return the keys under which EOLE numbers every row as we do, and adds none."""
    folder, is_joint = job.folder.resolve(), "joint" in models
    stems = {role: "joint" if is_joint else role for role in ROLES}

    def named(file: str | Path) -> str:
        """Return how the config names a file, which is in the folder unless it is absolute."""
        path = folder / file
        return Path(os.path.relpath(path, folder)).as_posix() if relative else str(path)

    top_level: Values = {"share_vocab": is_joint}
    for role, stem in stems.items():
        top_level[f"{role}_vocab"] = named(f"{stem}.vocab")
        top_level[f"{role}_vocab_size"] = job.data.of(role).backend.get_vocab_size()
        top_level[f"{role}_words_min_frequency"] = 0
    top_level |= {"vocab_size_multiple": 1, **SPECIAL_ROLES, "decoder_start_token": BOS_TOKEN}

    cutting = {f"{role}_subword_model": named(f"{stem}.model") for role, stem in stems.items()}
    cutting |= _keys_for_symbols([model.settings for model in models.values()])
    corpora = []
    for corpus in training:
        keys = {"path_src": named(corpus.src.resolve()), "path_tgt": named(corpus.tgt.resolve())}
        if corpus.tag is not None:
            # `prefix` runs after `sentencepiece`, so it needs the tag as the vocabulary spells it.
            keys["src_prefix"] = models[stems["src"]].pieces[corpus.tag]
        corpora.append(keys)
    valid = {f"path_{role}": named(name) for role, name in _VALIDATION_FILES.items()}
    return ExportedKeys(top_level, cutting, corpora, valid if has_validation else None)


def _keys_for_symbols(sides: Sequence[TextSettings]) -> Values:
    """Return the options that keep our symbols whole, or refuse a symbol that EOLE would cut.

    EOLE gives `</s>` and `｟newline｠` a meaning of its own. Only the second can be turned off.
    """
    whole = [text for settings in sides for text in (*settings.symbols, *settings.language_tags)]
    if cut := [text for text in whole if HARD_EOS in text]:
        raise MtvocabError(
            f"Nothing was exported: EOLE cuts text at {HARD_EOS} and starts a new word after it, "
            f"so it cannot keep {quote(cut[0])}. Spell that otherwise, in the text too."
        )
    return {"replace_newline_sentinel": False} if any(NEWLINE in text for text in whole) else {}


def _config_text(path: Path, ours: ExportedKeys) -> str:
    """Return the text of the config at `path` with our part put in, or of a new config."""
    _refuse_variables(asdict(ours))
    text = read_text(path).replace("\r\n", "\n") if path.is_file() else ""
    if not text.strip():
        return _HEADER + _dump(_updated_values({}, ours, path.parent))
    try:
        root, old = parse_yaml(text, path)
        parse_keys({key: old[key] for key in _SHARED_KEYS if key in old}, path, root)
    except MtvocabError as error:
        raise MtvocabError(
            f"{error}\nNothing was exported, so that your keys are not lost. Mend it, or delete it."
        ) from None
    new = _updated_values(old, ours, path.parent)
    edited = _edited_text(text, root, old, new)
    # Braces around the whole file, or an alias into one of our keys, cannot be edited by lines.
    return edited if _reads_as(edited, new) else _HEADER + _dump(new)


def _updated_values(old: Values, ours: ExportedKeys, folder: Path) -> Values:
    """Return the values of the old config, with ours in place of those that the export decides."""
    data = _updated_corpora(old.get("data") or {}, ours, folder)
    transforms = _with_sentencepiece(old.get("transforms", []))
    if any("src_prefix" in corpus for corpus in ours.corpora) and "prefix" not in transforms:
        transforms.insert(transforms.index("sentencepiece") + 1, "prefix")
    if "prefix" in transforms:
        data = {name: _with_prefixes(keys) for name, keys in data.items()}
    options = old.get("transforms_configs", {})
    options = options | {"sentencepiece": options.get("sentencepiece", {}) | ours.sentencepiece}
    new = old | ours.top_level | {"transforms": transforms, "transforms_configs": options}
    return new | {"data": data} if data else new


def _updated_corpora(old: Values, ours: ExportedKeys, folder: Path) -> Values:
    """Return the config's `data`, in which new corpora replace those of the last export."""

    def files(corpus: Values) -> list[Path]:
        return [(folder / (corpus.get(key) or "")).resolve() for key in ("path_src", "path_tgt")]

    data = dict(old)
    if ours.corpora:
        earlier = [data.pop(name) for name in old if name.startswith(_EXPORTED_CORPUS_PREFIX)]
        for number, corpus in enumerate(ours.corpora, 1):
            same = [keys for keys in earlier if files(keys) == files(corpus)]
            data[f"{_EXPORTED_CORPUS_PREFIX}{number}"] = (
                _with_users_keys(same[0], corpus) if same else corpus
            )
    if ours.valid:
        data["valid"] = _with_users_keys(old.get("valid", {}), ours.valid)
    return data


def _with_users_keys(old: Values, corpus: Values) -> Values:
    """Return our keys of a corpus, with those that the user added to it, such as `weight`."""
    return corpus | {k: v for k, v in old.items() if k not in corpus and k != "src_prefix"}


def _with_prefixes(corpus: Values) -> Values:
    """Set both prefixes of a corpus that has the transform `prefix`, which fails without them."""
    if "prefix" not in (corpus.get("transforms") or ["prefix"]):
        return corpus
    return corpus | {key: corpus.get(key) or "" for key in ("src_prefix", "tgt_prefix")}


def _with_sentencepiece(transforms: Sequence[str]) -> list[str]:
    """Put `sentencepiece` in place of any other tokenizing transform, or else first.

    >>> _with_sentencepiece(["normalize", "bpe"]), _with_sentencepiece(["filtertoolong"])
    (['normalize', 'sentencepiece'], ['sentencepiece', 'filtertoolong'])
    """
    names = ["sentencepiece" if name in TOKENIZERS else name for name in transforms]
    return list(dict.fromkeys(names if "sentencepiece" in names else ["sentencepiece", *names]))


def _edited_text(text: str, root: yaml.MappingNode, old: Values, new: Values) -> str:
    """Rewrite the top-level entries that changed. All others keep their text and comments.

    A library that writes YAML back would indent the user's entries anew, and refuse a repeated key,
    which EOLE takes.
    """
    starts = [key.start_mark.index for key, _ in root.value]
    parts = [text[: starts[0]]]
    for (key, _), start, end in zip(root.value, starts, [*starts[1:], len(text)], strict=True):
        entry = text[start:end].removesuffix("\n") + "\n"
        if old.get(key.value) != new.get(key.value):
            entry = _dump({key.value: new[key.value]}) + _closing_comments(entry)
        parts.append(entry)
    added = {key: value for key, value in new.items() if key not in old}
    return "".join(parts) + (_dump(added) if added else "")


def _closing_comments(entry: str) -> str:
    r"""Return the comments and blank lines that end an entry, and so introduce the next one.

    >>> _closing_comments("a: 1\n\n# about b\n")
    '\n# about b\n'
    """
    lines = entry.splitlines(keepends=True)
    last = max(n for n, line in enumerate(lines) if line.strip() and not line.startswith("#"))
    return "".join(lines[last + 1 :])


def _reads_as(text: str, values: Values) -> bool:
    try:
        return bool(yaml.safe_load(text) == values)
    except yaml.YAMLError:
        return False


def _dump(values: Mapping[str, Any]) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def _refuse_variables(value: Any) -> None:
    """Refuse a string, at any depth, in which EOLE would expand an environment variable."""
    if isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            _refuse_variables(inner)
    elif isinstance(value, str) and expand_variables(value) != value:
        raise MtvocabError(
            f"EOLE would replace the environment variable in {quote(value, 200)}. "
            "Choose a name without `$`."
        )
