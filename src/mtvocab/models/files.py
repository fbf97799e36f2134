"""Reads and writes the files of a Hugging Face model: its settings, and its weights.

Only `load_model` and `save_model` need torch. The last part of the module finds the token IDs in
the settings, and changes them.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from mtvocab._support.files import read_json
from mtvocab.errors import MtvocabError, damaged, quote

CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
ADAPTER_CONFIG = "adapter_config.json"

Shapes = Mapping[str, tuple[int, ...]]  # by the tensor's name

# Lists in which each entry is a rule of its own: one ID, or a sequence of them.
_RULE_LISTS = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "force_words_ids")
_BIASES = "sequence_bias"  # pairs of a sequence and a number, or a mapping of them

_MERGE_FIRST = (
    "Merge the adapters first: model = model.merge_and_unload(), and then use or save that model."
)


def read_settings(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file, or an empty one if there is no such file."""
    settings = read_json(path) if path.is_file() else {}
    if not isinstance(settings, dict):
        raise damaged(path, "it is not a JSON object")
    return settings


def model_type(folder: Path) -> str | None:
    """Return the architecture of the Hugging Face model in a folder, if it holds one."""
    return read_settings(folder / CONFIG).get("model_type")


def loaded_settings(folder: Path) -> dict[str, dict[str, Any]]:
    """Return the configs of a model by their files, with the defaults that loading it fills in.

    Those of an architecture that `transformers` lacks are returned as they are written.
    """
    from transformers import CONFIG_MAPPING, AutoConfig

    config = written = read_settings(folder / CONFIG)
    if written.get("model_type") in CONFIG_MAPPING:
        try:
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False).to_dict()
        except Exception as error:  # each config class checks its values in its own way
            raise damaged(folder / CONFIG, quote(str(error), 200), "Correct it.") from error
    if (folder / GENERATION_CONFIG).is_file():
        return {CONFIG: config, GENERATION_CONFIG: read_settings(folder / GENERATION_CONFIG)}
    return {CONFIG: written | config}  # an older model keeps its settings for `generate` there


def has_weights(folder: Path) -> bool:
    return any(folder.glob("*.safetensors")) or any(folder.glob("pytorch_model*.bin"))


def tensor_shapes(folder: Path) -> Shapes:
    """Read the shapes from the headers of the weights. Those in `.bin` files stay unknown."""
    shapes = {}
    for path in sorted(folder.glob("model*.safetensors")):
        try:
            with safe_open(path, "numpy") as tensors:
                for name in tensors.offset_keys():
                    shapes[name] = tuple(tensors.get_slice(name).get_shape())
        except (SafetensorError, OSError) as error:
            raise damaged(path, f"it is no complete safetensors file ({error})") from None
    return shapes


def require_plain_folder(folder: Path) -> None:
    """Refuse a model whose rows cannot be read and written as they are."""
    if (folder / ADAPTER_CONFIG).is_file():
        raise MtvocabError(f"{folder}: holds adapters, not a whole model. {_MERGE_FIRST}")
    _refuse_quantised(read_settings(folder / CONFIG), f"{folder}: its model")


def require_plain(model: Any) -> None:
    """Do what `require_plain_folder` does, for a model in memory."""
    if getattr(model, "peft_config", None):
        raise MtvocabError(f"This model has adapters, which would stop fitting it. {_MERGE_FIRST}")
    _refuse_quantised(vars(getattr(model, "config", model)), "This model")


def _refuse_quantised(config: Mapping[str, Any], subject: str) -> None:
    if config.get("quantization_config"):
        raise MtvocabError(
            f"{subject} is quantised, so its weights cannot be read or changed row by row. "
            "Use the model that it was made from, and quantise afterwards."
        )


def load_model(folder: Path, *, keep_unused: bool = False) -> Any:
    """Load the whole model in `folder`, as the class and in the dtype that it was saved with.

    With `keep_unused`, the tensors that its class does not use come along, for `save_model`.
    """
    require_plain_folder(folder)
    if model_type(folder) is None or not has_weights(folder):
        raise MtvocabError(
            f"{folder}: holds no model. Give a checkpoint with its {CONFIG} and its weights, such "
            "as the folder that `trainer.save_model()` wrote."
        )
    import transformers

    if not transformers.is_torch_available():
        raise MtvocabError(
            'Loading a model needs torch. In a clone of mtvocab, pip install ".[torch]".'
        )
    name, *_ = read_settings(folder / CONFIG).get("architectures") or ["AutoModelForSeq2SeqLM"]
    if not hasattr(transformers, name):
        raise MtvocabError(
            f"{folder}: its model, a {quote(name)}, is not part of `transformers`. It needs remote "
            "code, which mtvocab never runs."
        )
    try:
        model, report = getattr(transformers, name).from_pretrained(
            folder, dtype="auto", local_files_only=True, output_loading_info=True
        )
    except Exception as error:  # `transformers`, torch and safetensors share nothing narrower
        raise damaged(folder, f"its model does not load ({quote(str(error), 200)})") from error
    if missing := sorted(report["missing_keys"]):  # which `transformers` fills at random
        raise damaged(folder, f"its weights lack {quote(missing, 200)}")
    if keep_unused:
        model.unused_tensors = _unused_tensors(folder, set(report["unexpected_keys"]), model)
    return model


def _unused_tensors(folder: Path, names: set[str], model: Any) -> dict[str, Any]:
    """Read the tensors that `model` has left in `folder`, or refuse any that an edit outdates."""
    from transformers.modeling_utils import load_state_dict

    files = sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    tensors = {
        name: tensor.clone()
        for file in (files if names else ())
        for name, tensor in load_state_dict(str(file)).items()
        if name in names
    }
    tokens = model.get_input_embeddings().weight.shape[0]
    if stuck := sorted(n for n in names if n not in tensors or tokens in tensors[n].shape):
        raise MtvocabError(
            f"{folder}: a {type(model).__name__} does not use the weights {quote(stuck, 200)}, and "
            f"they cannot be copied as they are. Name their class under `architectures` in "
            f"{CONFIG}, or save the model without them."
        )
    return tensors


def save_model(model: Any, folder: Path, like: Path) -> None:
    """Save a model, in shards if the one in the folder `like` has them."""
    shards = [path.stat().st_size for path in like.glob("*model-*-of-*")]
    options: dict[str, Any] = {"max_shard_size": max(shards)} if shards else {}
    if unused := getattr(model, "unused_tensors", None):
        options["state_dict"] = model.state_dict() | unused
    try:
        model.save_pretrained(folder, **options)
    except (OSError, SafetensorError) as error:
        raise MtvocabError(
            f"The model cannot be written ({error}). Make room on the disk, or choose another path."
        ) from None
    except ValueError as error:  # settings for `generate` that load, but contradict each other
        raise MtvocabError(
            f"{like}: `transformers` does not save these settings. Correct them. {error}"
        ) from None


# The token IDs in the settings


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
