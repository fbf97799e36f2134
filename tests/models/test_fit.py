"""`check_model`, `verify` and the CTranslate2 export give one answer to whether a model fits."""

import pytest
from transformers import BartConfig, MarianConfig, MBartConfig

from mtvocab import MtvocabError, TranslationTokenizer, export_tokenizer, verify
from support import on_sample, separate, tiny_model

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")


def built(pair, kind=MarianConfig, *, rows=None, generation=None, **settings):
    model = tiny_model(kind, **pair.model_config() | settings)
    if rows:
        model.resize_token_embeddings(len(pair), pad_to_multiple_of=rows, mean_resizing=False)
    for key, value in (generation or {}).items():
        setattr(model.generation_config, key, value)
    return model


def complaints(pair, model, folder):
    """What each of the three has against the model; nothing if it fits."""

    def error_of(call):
        try:
            call()
        except MtvocabError as error:
            return str(error)
        return ""

    model.save_pretrained(folder / "hf"), pair.save_pretrained(folder / "hf")
    verdict = verify(pair, folder / "hf")
    return [
        error_of(lambda: pair.check_model(model)),
        "" if verdict else str(verdict),
        error_of(lambda: export_tokenizer(pair, folder / "ct2", "ctranslate2", folder / "hf")),
    ]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"pad_token_id": 5}, "pad_token_id is 5, not 0"),
        ({"kind": MBartConfig}, "MBart starts its decoder"),
        ({"generation": {"forced_bos_token_id": 0}}, "forced_bos_token_id is 0"),
        ({"generation": {"eos_token_id": None}}, "eos_token_id is None, not 3"),
        ({"generation": {"bad_words_ids": [[58100]]}}, "58100 is none of the 800"),
        ({"generation": {"sequence_bias": [[[800], 1.0]]}}, "800 is none of the 800"),
        ({"vocab_size": 900, "decoder_vocab_size": 900}, "900 rows for 800"),
        ({"vocab_size": 799, "decoder_vocab_size": 799}, "799 rows for 800"),
    ],
)
def test_all_three_refuse(options, said, tmp_path):
    pair = TranslationTokenizer(on_sample())
    assert [said in text for text in complaints(pair, built(pair, **options), tmp_path)] == [
        True
    ] * 3


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kind": BartConfig, "rows": 64},
        {"generation": {"decoder_start_token_id": None}},
        {"vocab_size": 832, "decoder_vocab_size": 832},
        {"generation": {"bad_words_ids": [[799]], "forced_bos_token_id": 4}},
    ],
)
def test_all_three_accept(options, tmp_path):
    pair = TranslationTokenizer(on_sample())
    assert complaints(pair, built(pair, **options), tmp_path) == [""] * 3


def test_untied_embeddings_are_not_separate_ones(tmp_path):
    model = built(separate(), share_encoder_decoder_embeddings=True, tie_word_embeddings=False)
    assert all("share one embedding" in text for text in complaints(separate(), model, tmp_path))
