"""A YAML config, as raw values with the line of each key."""

from pathlib import Path
from typing import Any

import yaml

from mtvocab._support.files import read_text
from mtvocab.errors import UsageError, quote

_NULL = "tag:yaml.org,2002:null"
_FLAT = "A value is text, a list, or a mapping such as {de: a.de, fr: [a.fr, b.fr]}."
_QUOTES = 'Put quotes around text with YAML\'s own characters, as in "{0}".'


def read_config(path: Path) -> dict[str, tuple[Any, int]]:
    """Scalars stay strings until an option gives them a type, so the language `no` is not False."""
    try:
        root = yaml.compose(read_text(path), yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise UsageError(
            f"{path}{f':{mark.line + 1}' if mark else ''}: not valid YAML "
            f"({getattr(error, 'problem', error)}). Write one `key: value` a line, indent with "
            "spaces, and put quotes around a value with special characters."
        ) from None
    except RecursionError:
        raise UsageError(f"{path}: is nested far too deeply to be a config. {_FLAT}") from None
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
    entries: dict[str, tuple[yaml.Node, int]] = {}
    for key, value in node.value:
        name = _scalar(key, path)
        if name in entries:
            raise UsageError(
                f"{path}:{_line(key)}: {quote(name)} is already set on line {entries[name][1]}. "
                "Keep one of them."
            )
        entries[name] = value, _line(key)
    return entries


def _value(node: yaml.Node, path: Path) -> Any:
    if not isinstance(node, yaml.MappingNode):
        return _scalars(node, path)
    entries = _entries(node, path)
    for key, (item, line) in entries.items():
        if item.tag == _NULL:
            raise UsageError(f"{path}:{line}: {quote(key)} has no value. {_QUOTES}")
    return {key: _scalars(item, path) for key, (item, _) in entries.items()}


def _scalars(node: yaml.Node, path: Path) -> str | list[str]:
    if isinstance(node, yaml.SequenceNode):
        return [_scalar(item, path) for item in node.value]
    return _scalar(node, path)


def _scalar(node: yaml.Node, path: Path) -> str:
    # A value that starts with ! would lose its first word, which YAML takes for a type.
    if not isinstance(node, yaml.ScalarNode) or node.tag.startswith("!"):
        raise UsageError(f"{path}:{_line(node)}: expected a plain value. {_QUOTES}")
    return str(node.value)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
