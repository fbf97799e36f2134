"""Defines a command as a model of its options, so that each is a flag and a config key."""

import argparse
import glob
import inspect
import re
import typing
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from mtvocab._support.files import MAX_CONFIG_BYTES, read_text, reading_yaml
from mtvocab._support.output import claim_output
from mtvocab._support.protection import allow_replacing, refuse_input
from mtvocab.core.folder import TOKENIZER_CONFIG, is_own
from mtvocab.errors import UsageError, quote
from mtvocab.settings import Options

POSITIONAL = object()  # in an `Annotated` type: given without a flag
_NAMED_FILES = object()  # likewise: a mapping from language to files, given as de=FILE


def _expand(patterns: tuple[Path, ...]) -> tuple[Path, ...]:
    """Expand `~` and globs, which no shell has done for a config."""
    paths: list[Path] = []
    for pattern in map(Path.expanduser, patterns):
        matches = [] if pattern.exists() else sorted(glob.glob(str(pattern)))  # noqa: PTH207
        paths += [Path(match) for match in matches] or [pattern]
    return tuple(paths)


def _by_language(given: Any) -> Any:
    """Gather `name=file` words, or a config's mapping, into the files of each language.

    >>> _by_language(["fr=a.fr", "de=a=b.de", "fr=b.fr"])
    {'fr': ['a.fr', 'b.fr'], 'de': ['a=b.de']}
    """
    if isinstance(given, dict):
        named = [(k, [v] if isinstance(v, str | Path) else v) for k, v in given.items()]
    else:
        named = [(name, [file]) for name, _, file in (word.partition("=") for word in given)]
    languages: dict[str, list[Any]] = {}
    for name, files in named:
        if not re.fullmatch(r"\w[\w.@+-]*", name) or not files or not all(files):
            raise ValueError(f"At {name!r}: give each file with its language, as in de=train.de")
        languages.setdefault(name, []).extend(files)
    return languages


File = Annotated[Path, AfterValidator(Path.expanduser)]
Files = Annotated[tuple[Path, ...], AfterValidator(_expand)]
ByLanguage = Annotated[dict[str, Files], BeforeValidator(_by_language), _NAMED_FILES]
Folder = Annotated[
    File,
    POSITIONAL,
    Field(
        description="a saved tokenizer, a checkpoint, a name on the Hub or a SentencePiece model"
    ),
]


class Command(Options):
    """Runs one command. The fields of a subclass are its options, and its docstring the help."""

    def run(self) -> None:
        """Do the work, and print the result. Bad input raises `MtvocabError`."""
        raise NotImplementedError

    @model_validator(mode="before")
    @classmethod
    def _accept_shorthand(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Let one value stand for a list of one, and `name=value` words for a mapping."""
        values = dict(values)
        for key in values.keys() & cls.model_fields.keys():
            field = cls.model_fields[key]
            kind = typing.get_origin(field.annotation)
            if kind in (tuple, dict) and isinstance(values[key], str):
                values[key] = [values[key]]
            if (
                kind is dict
                and isinstance(values[key], list)
                and _NAMED_FILES not in field.metadata
            ):
                pairs = (item.rpartition("=") for item in values[key])
                values[key] = {name: value for name, _, value in pairs}
        return values

    @field_validator("*", mode="before")
    @classmethod
    def _no_thousands_dot(cls, value: Any, info: ValidationInfo) -> Any:
        """Refuse 8.000 for a whole number: it would be read as 8."""
        is_whole_number = int in _types(cls.model_fields[str(info.field_name)])
        if is_whole_number and isinstance(value, str) and "." in value:
            raise ValueError("Write a whole number without a dot")
        return value

    @classmethod
    def declare(cls, parser: argparse.ArgumentParser) -> None:
        """Add the flags to `parser`: the command's own, and then a group for each base class."""
        declared: set[str] = set()
        for base in cls.__mro__[: cls.__mro__.index(Options)]:
            own = [name for name in inspect.get_annotations(base) if name not in declared]
            title = re.sub("(?<=[a-z])(?=[A-Z])", " ", base.__name__).lower()
            shared = not issubclass(base, Command)
            group = parser.add_argument_group(title) if shared else parser
            for name in own:
                if cls.model_fields[name].description:
                    _declare(group, name, cls.model_fields[name])
            declared.update(own)
        parser.add_argument("--config", metavar="FILE", help="a YAML file of options; flags win")

    @classmethod
    def from_arguments(cls, flags: dict[str, Any]) -> Self:
        """Build the command from parsed flags, and from the config file that they may name."""
        path = flags.pop("config", None)
        config = read_config(Path(path).expanduser()) if path else {}
        flags = {key: value for key, value in flags.items() if value not in (None, [])}

        def place(key: str) -> str:
            """Return where the user set an option, for an error about its value."""
            if key in config and key not in flags:
                return f"{path}:{config[key][1]}: {key}"
            positional = key in cls.model_fields and POSITIONAL in cls.model_fields[key].metadata
            return key.upper() if positional else _flag(key)

        return cls.parse({key: value for key, (value, _) in config.items()} | flags, place)


class Writing(Command):
    """Runs a command that writes output, and calls `claim` before it starts the work."""

    overwrite: bool = Field(False, description="replace existing output")

    def claim(self, path: Path, *, folder: bool | None = None) -> None:
        """Refuse output that cannot be written, is an input, or exists without --overwrite.

        `folder` says whether the output is a folder or a file, if only one of them will do. The
        checks are made again when it is written.
        """
        if is_own(path):
            allow_replacing(path)
        else:  # somebody else's checkpoint is not edited in place
            refuse_input(path / TOKENIZER_CONFIG)
        claim_output(path, folder=folder, overwrite=self.overwrite)


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _types(field: FieldInfo) -> tuple[Any, ...]:
    """Return the type of a field, and the types that it is made of."""
    return (field.annotation, *typing.get_args(field.annotation))


def _declare(group: Any, name: str, field: FieldInfo) -> None:
    """Add one option to a parser, or to a group of one."""
    is_switch = bool in _types(field)
    many = typing.get_origin(field.annotation) in (tuple, dict)
    text = (field.description or "").replace("%", "%%")
    if not field.is_required() and field.default and not is_switch:
        default = ",".join(map(str, field.default)) if many else field.default
        text += f" (default: {default})"
    key = field.alias or name
    if POSITIONAL in field.metadata:
        group.add_argument(key, nargs="*" if many else "?", metavar=key.upper(), help=text)
    elif is_switch:
        group.add_argument(_flag(key), action=argparse.BooleanOptionalAction, help=text)
    else:
        several = {"nargs": "+", "action": "extend"} if many else {}
        group.add_argument(_flag(key), metavar=_metavar(field), help=text, **several)


def _metavar(field: FieldInfo) -> str:
    """Return the word that stands for an option's value in the help."""
    types = _types(field)
    if typing.get_origin(field.annotation) is dict:
        if _NAMED_FILES in field.metadata:
            return "NAME=PATH"
        return "NEW=OLD" if types[-1] is str else "NAME=N"
    literals = [kind for kind in types if typing.get_origin(kind) is Literal]
    if literals:
        return "|".join(choice for kind in literals for choice in typing.get_args(kind))
    if int in types or float in types:
        return "N"
    return "PATH" if "Path" in str(types) else "NAME"


_NULL = "tag:yaml.org,2002:null"
_QUOTES = 'Put quotes around text with YAML\'s own characters, as in "{0}".'


def read_config(path: Path) -> dict[str, tuple[Any, int]]:
    """Return the value and the line of each key that is set.

    Scalars stay strings until an option gives them a type, so the language `no` is not False.
    """
    text = read_text(path, MAX_CONFIG_BYTES)
    with reading_yaml(path, UsageError):
        root = yaml.compose(text, yaml.SafeLoader)
    if root is None:
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(f"{path}:{_line(root)}: expected `key: value` lines, like `exact: true`.")
    return {
        key: (_value(node, path), line)
        for key, (node, line) in _entries(root, path).items()
        if node.tag != _NULL
    }


def _entries(node: yaml.MappingNode, path: Path) -> dict[str, tuple[yaml.Node, int]]:
    """Return the node and the line of each key of a mapping. A repeated key is an error."""
    entries: dict[str, tuple[yaml.Node, int]] = {}
    for key, value in node.value:
        name = _text(key, path)
        if name in entries:
            raise UsageError(
                f"{path}:{_line(key)}: {quote(name)} is already set on line {entries[name][1]}. "
                "Keep one of them."
            )
        entries[name] = value, _line(key)
    return entries


def _value(node: yaml.Node, path: Path) -> Any:
    """Return text, a list of text, or a mapping of those, such as {de: a.de, fr: [a.fr, b.fr]}."""
    if not isinstance(node, yaml.MappingNode):
        return _text_or_list(node, path)
    entries = _entries(node, path)
    for key, (item, line) in entries.items():
        if item.tag == _NULL:
            raise UsageError(f"{path}:{line}: {quote(key)} has no value. {_QUOTES}")
    return {key: _text_or_list(item, path) for key, (item, _) in entries.items()}


def _text_or_list(node: yaml.Node, path: Path) -> str | list[str]:
    if isinstance(node, yaml.SequenceNode):
        return [_text(item, path) for item in node.value]
    return _text(node, path)


def _text(node: yaml.Node, path: Path) -> str:
    # A value that starts with ! would lose its first word, which YAML takes for a type.
    if not isinstance(node, yaml.ScalarNode) or node.tag.startswith("!"):
        raise UsageError(f"{path}:{_line(node)}: expected a plain value. {_QUOTES}")
    return str(node.value)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
