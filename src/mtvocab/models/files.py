"""Reads and writes the files of a Hugging Face model: its settings, and its weights.

Only `load_model` and `save_model` need torch.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from mtvocab._support.files import read_json
from mtvocab.errors import MtvocabError, damaged, quote

CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
ADAPTER_CONFIG = "adapter_config.json"

Shapes = Mapping[str, tuple[int, ...]]  # by the tensor's name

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
    model_class = _class_of(folder)
    try:
        model, report = model_class.from_pretrained(
            folder, dtype="auto", local_files_only=True, output_loading_info=True
        )
    except Exception as error:  # `transformers`, torch and safetensors share nothing narrower
        raise damaged(folder, f"its model does not load ({quote(str(error), 200)})") from error
    if missing := sorted(report["missing_keys"]):  # which `transformers` fills at random
        raise damaged(folder, f"its weights lack {quote(missing, 200)}")
    if keep_unused:
        model.unused_tensors = _unused_tensors(folder, set(report["unexpected_keys"]), model)
    return model


def _class_of(folder: Path) -> Any:
    """Return the class that the config names. If that is one of long ago, its successor."""
    import transformers

    config = read_settings(folder / CONFIG)
    name, *_ = config.get("architectures") or ["AutoModelForSeq2SeqLM"]
    if hasattr(transformers, name):
        return getattr(transformers, name)
    if name.endswith("WithLMHeadModel") and "auto_map" not in config:
        return transformers.AutoModelForSeq2SeqLM
    raise MtvocabError(
        f"{folder}: its model, a {quote(name)}, is not part of `transformers`. It needs remote "
        "code, which mtvocab never runs."
    )


def require_text_model(model_or_class: Any) -> None:
    """Refuse a model of speech or images, such as Whisper, which no text could check."""
    kind = model_or_class if isinstance(model_or_class, type) else type(model_or_class)
    if getattr(model_or_class, "main_input_name", "input_ids") != "input_ids":
        raise MtvocabError(
            f"A {kind.__name__} does not read text, and only models that do can be carried over "
            "to an edited tokenizer. Keep the tokenizer as it is."
        )


def require_text_folder(folder: Path) -> None:
    """Do what `require_text_model` does, without loading the model in `folder`."""
    import transformers

    for name in read_settings(folder / CONFIG).get("architectures") or ():
        if transformers.is_torch_available() and hasattr(transformers, name):
            require_text_model(getattr(transformers, name))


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
