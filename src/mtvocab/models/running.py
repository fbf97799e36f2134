"""Runs a model, so that the model itself judges an edit of its vocabulary."""

import contextlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mtvocab.errors import MtvocabError, quote

if TYPE_CHECKING:
    from torch import Tensor

_PROBED_TOKENS = 16
# Matrices of other shapes are multiplied in another order. This is the share of the largest output
# by which that may change one, for weights of 32 bits and of fewer.
_TOLERANCE, _TOLERANCE_IN_HALF_PRECISION = 1e-4, 2e-2


class Probe:
    """Records what a model makes of some tokens that stay, to hold the edited model against it.

    `source` and `target` give the new ID of each old one that stays, and `rows` says how many of
    each the model has. IDs in `avoid`, such as the placeholder of an image, are not fed to it.
    """

    def __init__(
        self,
        model: Any,
        source: Mapping[int, int],
        target: Mapping[int, int],
        rows: tuple[int, int],
        avoid: Collection[int],
    ) -> None:
        self._source = {old: new for old, new in source.items() if old < rows[0]}
        self._target = {old: new for old, new in target.items() if old < rows[1]}
        self._fed = [_spread(each.keys() - avoid or each) for each in (self._source, self._target)]
        self._before = _output(model, self._fed[0], self._fed[1], "cannot be run on text alone")
        self._has_logits = self._before.shape[-1] == rows[1]

    def require_same(self, model: Any, sizes: tuple[int, int]) -> None:
        """Refuse the edited model, unless it gives the kept tokens the scores that they had."""
        source = [self._source[id_] for id_ in self._fed[0]]
        target = [self._target[id_] for id_ in self._fed[1]]
        before, after = self._before, _output(model, source, target, "fails after the edit")
        if self._has_logits and after.shape[-1] == sizes[1]:
            before, after = before[..., [*self._target]], after[..., [*self._target.values()]]
        if not _agree(before, after, is_half=model.dtype.itemsize < 4):
            raise _refusal(model, "gives the tokens that stay other scores after the edit")
        # An extension's last token is new, so a table that was overlooked has no row for it.
        if sizes[0] - 1 not in self._source.values():
            source[-1] = sizes[0] - 1
        if sizes[1] - 1 not in self._target.values():
            target[-1] = sizes[1] - 1
        _output(model, source, target, "fails on the new tokens")


def _spread(ids: Collection[int]) -> list[int]:
    """Return some of `ids`, from the lowest to the highest.

    >>> _spread(range(31))[::5]
    [0, 10, 20, 30]
    """
    ordered, steps = sorted(ids), _PROBED_TOKENS - 1
    return [ordered[step * (len(ordered) - 1) // steps] for step in range(_PROBED_TOKENS)]


def _output(model: Any, source: list[int], target: list[int], failure: str) -> "Tensor":
    """Return a model's logits, or its last hidden states if it has no head."""
    inputs = {"input_ids": source}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = target
    try:
        with _evaluating(model):
            output = model(**_as_batch(inputs, model), return_dict=True)
        return output.get("logits", output[0]).float()
    except Exception as error:  # each architecture fails in its own way
        raise _refusal(model, f"{failure} ({quote(str(error), 200)})") from error


def _agree(before: "Tensor", after: "Tensor", *, is_half: bool) -> bool:
    import torch

    usual = before[before.abs() < torch.finfo(torch.float16).max]  # not those that ban a token
    if after.shape != before.shape or not usual.numel():
        return False
    allowed = (_TOLERANCE_IN_HALF_PRECISION if is_half else _TOLERANCE) * float(usual.abs().max())
    return torch.allclose(after, before, rtol=0, atol=allowed, equal_nan=True)


def _refusal(model: Any, what: str) -> MtvocabError:
    return MtvocabError(
        f"This {type(model).__name__} {what}, so nothing shows that it works with the new "
        "vocabulary. It is as it was, and nothing was written. Keep its tokenizer."
    )


def bits(model: Any, inputs: Sequence[Mapping[str, list[int]]]) -> float:
    """Return how many bits a model needs for the `labels` of all the inputs, fed one at a time.

    For a decoder alone, the labels are the tokens that follow each of the `input_ids`.
    """
    from torch.nn.functional import cross_entropy

    total = 0.0
    with _evaluating(model):
        for each in inputs:
            batch = _as_batch(each, model)
            labels = batch["labels"] if model.config.is_encoder_decoder else batch.pop("labels")
            logits = model(**batch, return_dict=True).logits[0].float()
            total += float(cross_entropy(logits, labels[0], reduction="sum"))
    return total / math.log(2)


def _as_batch(inputs: Mapping[str, list[int]], model: Any) -> dict[str, "Tensor"]:
    import torch

    batch = {key: torch.tensor([ids], device=model.device) for key, ids in inputs.items()}
    return batch | {"attention_mask": torch.ones_like(batch["input_ids"])}


@contextlib.contextmanager
def _evaluating(model: Any) -> Iterator[None]:
    """Run without dropout or gradients, and leave the user's random numbers and modes as they were.

    The seed is for the few architectures that draw random numbers even then.
    """
    import torch

    modes = {module: module.training for module in model.modules()}
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            model.eval()
            yield
    finally:
        for module, training in modes.items():
            module.training = training
