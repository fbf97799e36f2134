"""The settings of a model that hold token IDs: finding those IDs, and changing them."""

from collections.abc import Iterator, Mapping
from typing import Any

# Lists in which each entry is a rule of its own: one ID, or a sequence of them.
_RULE_LISTS = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "force_words_ids")
_BIASES = "sequence_bias"  # pairs of a sequence and a number, or a mapping of them


def token_ids(settings: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    """Yield every token ID in a config or a generation config, with the key that holds it.

    >>> list(token_ids({"eos_token_id": 3, "bad_words_ids": [[7, 8]], "num_beams": 4}))
    [('eos_token_id', 3), ('bad_words_ids', 7), ('bad_words_ids', 8)]
    """
    for key, value in settings.items():
        if _holds_ids(key) and value is not None:
            ids = [ids for ids, _ in _pairs(value)] if key == _BIASES else value
            yield from ((key, id_) for id_ in _flattened(ids))


def renumbered_settings(settings: Mapping[str, Any], new_ids: Mapping[int, int]) -> dict[str, Any]:
    """Return the settings that hold IDs, with the new ID of each old one.

    A rule about a token that is gone goes with it, and a setting with no rule left is `None`.

    >>> renumbered_settings({"pad_token_id": 9, "bad_words_ids": [[9], [9, 5]]}, {9: 4})
    {'pad_token_id': 4, 'bad_words_ids': [[4]]}
    >>> renumbered_settings({"pad_token_id": -1}, {})
    {'pad_token_id': -1}
    """

    def renumbered(ids: Any) -> Any:
        if isinstance(ids, int):
            return new_ids.get(ids) if ids >= 0 else ids  # old configs write -1 for "none"
        new = [renumbered(each) for each in ids]
        is_sequence = all(isinstance(each, int) for each in ids)
        return None if is_sequence and None in new else _present(new)

    changes: dict[str, Any] = {}
    for key, value in settings.items():
        if not _holds_ids(key) or value is None:
            continue
        if key == _BIASES:
            pairs = [[renumbered(ids), bias] for ids, bias in _pairs(value)]
            changes[key] = [pair for pair in pairs if pair[0]] or None
        elif isinstance(value, int):
            changes[key] = renumbered(value)
        else:
            changes[key] = _present([renumbered(rule) for rule in value])
    return changes


def _holds_ids(key: str) -> bool:
    return key.endswith(("_token_id", "_token_index")) or key in (*_RULE_LISTS, _BIASES)


def _pairs(biases: Any) -> Any:
    return biases.items() if isinstance(biases, dict) else biases


def _present(values: list[Any]) -> list[Any] | None:
    return [value for value in values if value is not None] or None


def _flattened(value: Any) -> Iterator[int]:
    if isinstance(value, int):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _flattened(each)
