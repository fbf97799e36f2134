"""Reads the YAML file of `--config` into raw values, with the line of each key."""

from pathlib import Path
from typing import Any

import yaml

from mtvocab._support.files import MAX_CONFIG_BYTES, read_text
from mtvocab._support.yaml_errors import reading_yaml
from mtvocab.errors import UsageError, quote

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
