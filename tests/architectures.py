"""A tiny model of any class of `transformers`, and how to judge it after an edit."""

import copy
import functools
import itertools
import re

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers.models.auto import modeling_auto

from mtvocab import extend_tokenizer, shrink_tokenizer, token_changes
from support import sample

SIZE = 1231  # like the IDs of the 30 special tokens below it, a number that no config has by chance
SPECIAL = [f"<special{number}>" for number in range(30)]
LINE = sample("en")[0]

_KINDS = ("CAUSAL_LM", "SEQ_TO_SEQ_CAUSAL_LM", "MASKED_LM", "IMAGE_TEXT_TO_TEXT", "MULTIMODAL_LM")
_MOST_PARAMETERS = 25e6
_TINY = {
    r"num_kv_shared_layers|num_nextn_predict_layers": 0,
    r"(.*_)?(n_layers?|num_(\w+_)?layers|(en|de)coder_layers|depth|num_blocks)": 2,
    r"(.*_)?(hidden_size|d_model|n_embd|embed_dim|emb_dim)|dim": 64,
    r"(.*_)?(intermediate_size(_mlp)?|ffn_dim|d_ff|n_inner|d_inner|ffn_hidden_size)|dff": 64,
    r"(.*_)?(attention_heads|key_value_heads|n_heads?|num_heads|kv_heads)": 2,
    r"(global_|qk_rope_|qk_nope_|v_)?head_dim|d_kv|d_head|rotary_dim": 32,
    r"(.*_)?(num_(local_)?experts|n_routed_experts)": 4,
    r"num_experts_per_tok|top_k_experts|moe_topk|moe_k": 2,
    r"n_group|topk_group|first_k_dense_replace": 1,
    r"(q|kv|o)_lora_rank|hidden_size_per_layer_input": 16,
}
_WIDE = {pattern: value for pattern, value in _TINY.items() if not re.search("dim|head", pattern)}
_WIDE[r"(.*_)?(intermediate_size(_mlp)?|ffn_dim|d_ff)"] = 64
_DEEP = {pattern: value for pattern, value in _TINY.items() if "n_layer" not in pattern}
_LARGE_HEADS = {r"hidden_size": 256, r"head_dim": 128, **_TINY}


def class_names():
    """Every class with a head for language modelling."""
    tables = (getattr(modeling_auto, f"MODEL_FOR_{kind}_MAPPING_NAMES") for kind in _KINDS)
    return sorted({name for table in tables for name in table.values() if isinstance(name, str)})


@functools.cache
def tokenizers():
    """A tokenizer with its special tokens last, and an edit that moves them and adds others."""
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    options = {"special_tokens": ["<unk>", "<pad>"], "show_progress": False}
    trainer = trainers.BpeTrainer(vocab_size=SIZE - len(SPECIAL), **options)
    backend.train_from_iterator(sample("de") + sample("en"), trainer)
    backend.add_special_tokens(SPECIAL)
    named = {"unk_token": "<unk>", "pad_token": "<pad>", "bos_token": SPECIAL[0]}
    old = hf.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=SPECIAL[1], **named)
    smaller = shrink_tokenizer(old, sample("en"), only_used=True, verbose=False)
    return old, extend_tokenizer(smaller, ["да нет да нет"], 12, verbose=False)


def _made_tiny(settings, sizes, text_size, special_ids):
    """The JSON of a config with small sizes, and with the size and IDs of our tokenizer."""
    old, new = tokenizers()[0], {}
    own = settings.get("vocab_size") in (text_size, None)
    layers = settings.get("num_hidden_layers")
    for key, value in settings.items():
        small = [size for name, size in sizes.items() if re.fullmatch(name, str(key))]
        if isinstance(value, dict):
            value = _made_tiny(value, sizes, text_size, special_ids)
        elif "vocab_size" in str(key) and value == text_size:
            value = SIZE
        elif key in ("pad_token_id", "pad_index", "eos_token_id", "bos_token_id") and own:
            value = getattr(old, f"{key[:3]}_token_id")
        elif re.fullmatch(r"(?!t2u|codebook).*_token_(id|index)", str(key)) and own:
            is_needed = value is not None or key == "decoder_start_token_id"
            value = special_ids(key.rpartition("_")[0]) if is_needed else None
        elif small and type(value) is int:
            value = min(value, small[0])
        elif key in ("head_dim", "num_key_value_heads", "num_experts_per_tok") and small:
            value = small[0]  # which some defaults leave open
        elif isinstance(value, list) and len(value) == layers and sizes is not _DEEP:
            value = [value[0], value[-1]]
        new[key] = value
    return new


def tiny(name):
    """A small random model of the class that works with the old tokenizer, or `None`."""
    kind, numbers = getattr(hf, name), itertools.count(SIZE - len(SPECIAL) + 2)
    old = tokenizers()[0]
    special_ids = functools.cache(lambda _: next(numbers))
    for sizes in (_TINY, _DEEP, _LARGE_HEADS, _WIDE):
        try:
            default = kind.config_class()
            text_size = default.get_text_config().vocab_size
            settings = _made_tiny(default.to_dict(), sizes, text_size, special_ids)
            if default.is_encoder_decoder:
                settings["decoder_start_token_id"] = special_ids("decoder_start_token")
            config = kind.config_class.from_dict(settings)
            with torch.device("meta"):
                if kind(copy.deepcopy(config)).num_parameters() > _MOST_PARAMETERS:
                    continue
            torch.manual_seed(0)
            model = kind(config).eval()
            for weights in model.parameters():  # a gate that starts at zero would hide a table
                if weights.is_floating_point() and not weights.any():
                    torch.nn.init.normal_(weights, std=0.1)
            if run(model, old).logits.isfinite().any():
                return model
        except Exception as error:  # these sizes do not suit the class
            print(name, repr(error)[:200])
            continue
    return None


def run(model, tok, text=LINE, *, with_labels=False):
    ids = tok(text, return_tensors="pt")["input_ids"]
    more = {"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}
    more |= {"labels": ids} if with_labels else {}
    torch.manual_seed(0)
    with torch.no_grad():
        return model(input_ids=ids, attention_mask=torch.ones_like(ids), **more)


def has_loss(model, tok, text=LINE):
    try:
        return run(model, tok, text, with_labels=True).loss is not None
    except Exception:
        return False


def outdated(model):
    """The tensors, attributes and settings that have the old size, or a special token's old ID."""

    def found_in(value, place):
        if hasattr(value, "to_diff_dict") and not isinstance(value, type):
            value = vars(value)
        if isinstance(value, torch.Tensor):
            value = tuple(value.shape)
        if isinstance(value, dict | list | tuple):
            for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                yield from found_in(each, f"{place}.{key}")
        elif type(value) is int and SIZE - len(SPECIAL) <= value <= SIZE:
            yield place

    return [place for name, each in model.named_modules() for place in found_in(vars(each), name)]


def assert_carried_over(model, before, had_loss):
    """Judge a model after the edit. `before` are its logits with the old tokenizer."""
    old, new = tokenizers()
    new_ids = token_changes(old, new).new_ids
    assert outdated(model) == [], outdated(model)
    after = run(model, new).logits[..., [*new_ids.values()]]
    torch.testing.assert_close(after, before[..., [*new_ids]], atol=1e-4, rtol=1e-3)
    assert has_loss(model, new, "да нет " * 4) or not had_loss
