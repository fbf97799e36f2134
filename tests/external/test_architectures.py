"""Every class of `transformers` that reads text is carried over rightly, or refused."""

import collections

import pytest
import transformers as hf

import architectures
from architectures import assert_carried_over, has_loss, run, tiny, tokenizers
from mtvocab import MtvocabError, adapt_model

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore")]


def outcome(name):
    if getattr(getattr(hf, name, None), "main_input_name", None) != "input_ids":
        return "reads no text"
    if (model := tiny(name)) is None:
        return "not built"
    old, new = tokenizers()
    before, had_loss = run(model, old).logits, has_loss(model, old)
    settings = model.config.to_dict()
    try:
        adapt_model(model, old, new)
    except MtvocabError as error:
        print(name, error)
        assert model.config.to_dict() == settings
        assert run(model, old).logits.equal(before)
        return "refused"
    assert_carried_over(model, before, had_loss)
    return "right"


def test_every_class_is_right_or_refused():
    found = collections.defaultdict(list)
    for name in architectures.class_names():
        try:
            found[outcome(name)].append(name)
        except Exception as error:
            found["wrong"].append(f"{name}: {error!r:.300}")
    print({kind: len(names) for kind, names in found.items()}, found["not built"])
    assert found["wrong"] == []
    assert len(found["right"]) > 10 * len(found["refused"])
    assert len(found["right"]) > 2 * len(found["not built"])
