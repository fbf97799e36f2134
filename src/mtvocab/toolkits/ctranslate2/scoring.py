"""Measures how far a converted model's log-probabilities are from the original's.

The sentences are random tokens. A model translates text that it knows by heart correctly even after
a wrong conversion, so only unseen text shows one.
"""

import random
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import torch
from numpy.typing import NDArray

from mtvocab.core.backend import tokens_of
from mtvocab.core.standard import AROUND
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.specials import BOS_ID, EOS_ID, SPECIAL_TOKENS

_LENGTHS = (1, 3, 8, 13, 21, 34)


def deviations(model: Any, data: TokenizerData, folder: Path) -> NDArray[np.float64]:
    """Return the absolute difference for each target token, fed as the manual feeds it."""
    source_tokens, target_tokens = tokens_of(data.source.backend), tokens_of(data.target.backend)
    longest = model.config.max_position_embeddings - len([BOS_ID, EOS_ID])
    lengths = [min(length, longest) for length in _LENGTHS]
    sources = _sentences(len(source_tokens), lengths)
    targets = _sentences(len(target_tokens), lengths[::-1])
    results = ctranslate2.Translator(str(folder), compute_type="float32").score_batch(
        [[source_tokens[id_] for id_ in ids] for ids in sources],
        [[target_tokens[id_] for id_ in ids] for ids in targets],
    )
    before, after = AROUND[data.template]
    original = [
        _log_probabilities(model, [*before, *source, *after], target)
        for source, target in zip(sources, targets, strict=True)
    ]
    return np.abs(np.concatenate(original) - np.concatenate([r.log_probs for r in results]))


def _sentences(size: int, lengths: list[int]) -> list[list[int]]:
    """Draw random sentences. Each ends with the last token, whose row is the easiest to lose."""
    generator, ordinary = random.Random(size), range(len(SPECIAL_TOKENS), size)
    return [[*generator.choices(ordinary, k=length - 1), size - 1] for length in lengths]


@torch.no_grad()
def _log_probabilities(model: Any, source: list[int], target: list[int]) -> list[float]:
    decoder_input, labels = torch.tensor([[BOS_ID, *target]]), torch.tensor([*target, EOS_ID])
    logits = model(torch.tensor([source]), decoder_input_ids=decoder_input).logits[0]
    return (-torch.nn.functional.cross_entropy(logits, labels, reduction="none")).tolist()
