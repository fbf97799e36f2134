"""Writes the exported keys into `eole.yaml`, and keeps whatever the user has added to the file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from mtvocab._support.files import read_text
from mtvocab.errors import MtvocabError, quote
from mtvocab.toolkits.eole.config import expand_variables, parse_keys, parse_yaml
from mtvocab.toolkits.eole.pipelines import TOKENIZERS

_HEADER = """\
# Add `model`, `training` and, if it is not here, `data`. Then run `eole train -config eole.yaml`.
# The exported keys keep EOLE's IDs equal to the tokenizer's: `mtvocab verify` checks any change.
"""
_EXPORTED_CORPUS_PREFIX = "exported_"
_SHARED_KEYS = ("data", "transforms", "transforms_configs")  # partly ours, partly the user's

Values = dict[str, Any]


@dataclass(frozen=True)
class ExportedKeys:
    """Holds the part of the config that the export decides."""

    top_level: Values
    sentencepiece: Values  # the options of that transform
    corpora: list[Values]
    valid: Values | None  # the validation corpus


def config_text(path: Path, ours: ExportedKeys) -> str:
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
    """Rewrite the top-level entries that changed. All others keep their text and comments."""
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
