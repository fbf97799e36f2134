"""Turns whatever PyYAML raises into one message, with the file and the line."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import yaml

from mtvocab.errors import MtvocabError


@contextlib.contextmanager
def reading_yaml(path: Path, error_class: type[MtvocabError] = MtvocabError) -> Iterator[None]:
    r"""Raise `error_class` if the PyYAML calls inside fail on the text of `path`.

    >>> with reading_yaml(Path("my.yaml")):
    ...     yaml.safe_load("a: 1\n\tb: 2")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    mtvocab.errors.MtvocabError: my.yaml:2: not valid YAML (found character '\t' ...
    """
    try:
        yield
    except RecursionError:
        raise error_class(
            f"{path}: not valid YAML (it is nested far too deeply to be a config). Check the path."
        ) from None
    except (yaml.YAMLError, ValueError) as error:  # a date such as 2024-13-01 is a ValueError
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else path
        raise error_class(
            f"{place}: not valid YAML ({getattr(error, 'problem', error)}). Write one `key: value` "
            "a line, indent with spaces, and put quotes around a value with special characters."
        ) from None
