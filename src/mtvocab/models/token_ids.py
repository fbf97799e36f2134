"""Finds the token IDs and the vocabulary's size in a model's settings, and changes them.

Settings are the values of a config or of a generation config. They can hold further settings, as
for a model's encoder or for one of its tasks, and those are followed too.
"""

from collections.abc import Iterator, Mapping
from typing import Any

_ENDINGS = ("_token_id", "_token_ids", "_token_index", "_token_idx")
_NAMES = ("bos_index", "eos_index", "pad_index", "unk_index", "mask_index")  # as XLM has them
TABLES = ("lang_to_id", "task_to_id", "text_decoder_lang_to_code_id")  # from a name to an ID
# Lists in which each entry is a rule of its own: one ID, or a sequence of them.
_RULE_LISTS = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "force_words_ids")
_BIASES = "sequence_bias"  # pairs of a sequence and a number, or a mapping of them
_FORCED = "forced_decoder_ids"  # pairs of a position and an ID
_OF_SOUND = ("t2u_", "codebook_")  # settings that number units of speech, and not tokens


def token_ids(settings: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    """Yield every token ID in the settings, with the key that holds it.

    >>> list(token_ids({"eos_token_id": 3, "decoder": {"bad_words_ids": [[7, 8]]}, "num_beams": 4}))
    [('eos_token_id', 3), ('decoder.bad_words_ids', 7), ('decoder.bad_words_ids', 8)]
    """
    for path, part in _parts(settings, vocab_size_of(settings)):
        for key, value in part.items():
            if _holds_ids(key, value):
                yield from ((".".join([*path, key]), id_) for id_ in _ids_in(key, value))


def vocab_size_of(settings: Mapping[str, Any]) -> int | None:
    """Return the size of the vocabulary of text, which a larger model keeps in a part."""
    parts = (*map(settings.get, ("text_config", "decoder")), settings)
    sizes = (part.get("vocab_size") for part in parts if isinstance(part, Mapping))
    return next(filter(None, sizes), None)


def _parts(
    settings: Mapping[str, Any], size: int | None, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Mapping[str, Any]]]:
    """Yield the settings and those within them, but for any that have a vocabulary of their own."""
    yield path, settings
    for key, value in settings.items():
        if isinstance(value, Mapping) and value.get("vocab_size") in (size, None):
            yield from _parts(value, size, (*path, key))


def renumbered_settings(settings: Mapping[str, Any], new_ids: Mapping[int, int]) -> dict[str, Any]:
    """Return those of the settings' own values that hold IDs, with the new ID of each old one.

    A rule about a token that is gone goes with it, and a setting with no rule left is `None`.

    >>> renumbered_settings({"pad_token_id": 9, "bad_words_ids": [[9], [9, 5]]}, {9: 4})
    {'pad_token_id': 4, 'bad_words_ids': [[4]]}
    >>> renumbered_settings({"pad_token_id": -1, "lang_to_id": {"de": 9, "fr": 5}}, {9: 4})
    {'pad_token_id': -1, 'lang_to_id': {'de': 4}}
    """

    def renumbered(ids: Any) -> Any:
        if ids is None or isinstance(ids, int):
            return ids if ids is None or ids < 0 else new_ids.get(ids)  # -1 stands for "none"
        new = [renumbered(each) for each in ids]
        is_sequence = all(isinstance(each, int) for each in ids)
        return None if is_sequence and None in new else _present(new)

    changes: dict[str, Any] = {}
    for key, value in settings.items():
        if not _holds_ids(key, value):
            continue
        if key == _BIASES:
            pairs = [[renumbered(ids), bias] for ids, bias in _pairs(value)]
            changes[key] = [pair for pair in pairs if pair[0]] or None
        elif key == _FORCED:
            changes[key] = [[position, renumbered(id_)] for position, id_ in value]
        elif isinstance(value, Mapping):
            changes[key] = {name: new_ids[id_] for name, id_ in value.items() if id_ in new_ids}
        elif isinstance(value, int):
            changes[key] = renumbered(value)
        else:
            changes[key] = _present([renumbered(rule) for rule in value])
    return changes


def _holds_ids(key: object, value: Any) -> bool:
    if not isinstance(key, str) or key.startswith(_OF_SOUND) or isinstance(value, bool):
        return False
    named = key.endswith(_ENDINGS) or key in (*_NAMES, *TABLES, *_RULE_LISTS, _BIASES, _FORCED)
    return named and isinstance(value, int | list | tuple | Mapping) and value not in ([], ())


def _ids_in(key: str, value: Any) -> Iterator[int]:
    if key == _BIASES:
        value = [ids for ids, _ in _pairs(value)]
    elif key == _FORCED or isinstance(value, Mapping):
        value = [id_ for _, id_ in _pairs(value)]
    return _flattened(value)


def _pairs(value: Any) -> Any:
    return value.items() if isinstance(value, Mapping) else value


def _present(values: list[Any]) -> list[Any] | None:
    return [value for value in values if value is not None] or None


def _flattened(value: Any) -> Iterator[int]:
    if isinstance(value, int):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _flattened(each)
