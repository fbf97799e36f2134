"""Every kind of tokenizer, in every use: it gives the IDs of the plain call, or is refused."""

import functools
import pickle
import tempfile
from pathlib import Path

import pytest
from datasets import Dataset
from transformers import AutoTokenizer, MarianConfig

from mtvocab import (
    MtvocabError,
    TranslationTokenizer,
    encode_dataset,
    export_tokenizer,
    import_tokenizer,
    token_changes,
    verify,
)
from support import (
    PIPELINES,
    SYMBOLS,
    bare,
    merging_with,
    on_sample,
    sample,
    succeed,
    tiny_model,
    trained,
    write,
)
from toolkit_support import codes, sentencepiece_model, their_ids

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")

PLAIN = [*sample("de")[:20], *sample("en")[:20]]
LINES = [*PLAIN, "<2de> Ein <b>Hund</b> {0}qq läuft 2024 zu ｟ph1｠.", "<eos> ﬁ e\u0301  山 🦊"]
SPACED = ["Oui\xa0! C'est 10\u202f% de «\xa0tout\xa0» \u3000 Hund\xa0"] * 3
LINES += SPACED[:1]
NEW_TEXT = ["Un garçon à côté d'une fenêtre fermée."] * 3
EVERYTHING = {
    "symbols": SYMBOLS,
    "language_tags": ["<2de>"],
    "byte_fallback": True,
    "split_punctuation": False,
    "split_digits": True,
    "required_characters": "€",
}


def imported(content):
    with tempfile.TemporaryDirectory() as folder:
        return import_tokenizer(write(Path(folder) / "file", content))


def extended(tok, **options):
    return tok.extend(NEW_TEXT, add=12, language_tags=["<2fr>"], **options)


def with_added_token():
    tok = trained(sample("de") + sample("en"))
    tok.backend_tokenizer.add_tokens(["Hund"])
    return tok


KINDS = {
    **{name: functools.partial(on_sample, name) for name in PIPELINES},
    "everything": lambda: trained(sample("de") + sample("en"), 900, **EVERYTHING),
    "spaces-suffix": lambda: trained(
        PLAIN + SPACED, keep_unicode_spaces=True, word_marker="suffix"
    ),
    "spaces-edited": lambda: (
        on_sample("spaces").extend(SPACED, add=30).shrink(PLAIN + SPACED, only_used=True)
    ),
    "separate": lambda: TranslationTokenizer(
        trained(sample("de"), 700, **EVERYTHING), trained(sample("en"), word_marker="suffix")
    ),
    "extended": lambda: extended(on_sample("bytes-tags"), symbols=["<b>", "{0}"]),
    "extended-suffix": lambda: extended(on_sample("suffix")),
    "shrunk": lambda: extended(on_sample("symbols")).shrink(PLAIN, vocab_size=200),
    "added-token": with_added_token,
    "imported-codes": lambda: imported(codes()),
    "imported-bpe": lambda: imported(sentencepiece_model()),
    "imported-bytes": lambda: imported(sentencepiece_model(vocab_size=700, byte_fallback=True)),
    "imported-unigram": lambda: imported(sentencepiece_model(model_type="unigram")),
    "imported-words": lambda: imported("\n".join(dict.fromkeys(" ".join(PLAIN).split()))),
}


@functools.cache
def pair_of(kind):
    made = KINDS[kind]()
    is_pair = isinstance(made, TranslationTokenizer)
    return made if is_pair else TranslationTokenizer(made, source_eos=True)


def call(pair):
    return dict(pair(LINES, text_target=LINES))


def bulk_encoder(pair, folder):
    encoded = encode_dataset(Dataset.from_dict({"src": LINES, "tgt": LINES}), pair)
    assert {key: encoded[key][:] for key in call(pair)} == call(pair)


def fast_engine(pair, folder):
    with merging_with("gigatoken"):
        bulk_encoder(pair, folder)


def saving(pair, folder):
    pair.save(folder)
    assert call(TranslationTokenizer.load(folder)) == call(pair)
    assert call(pickle.loads(pickle.dumps(pair))) == call(pair)


def stock_tokenizer(pair, folder):
    pair.save(folder)
    assert call(AutoTokenizer.from_pretrained(folder)) == call(pair)
    assert verify(pair, folder)


def command_line(pair, folder):
    pair.save(folder)
    for side, tok in (("src", pair.source), ("tgt", pair.target)):
        ids = succeed("encode", folder, "--side", side, stdin="\n".join(LINES)).out
        assert [list(map(int, row.split())) for row in ids.splitlines()] == bare(tok, LINES)
        text = succeed("decode", folder, "--side", side, stdin=ids).out
        assert text.splitlines() == tok.batch_decode(bare(tok, LINES))


def dropout(pair, folder):
    assert call(pair.with_dropout(1e-12)) == call(pair)
    plain, dropped = (p(text_target=PLAIN)["input_ids"] for p in (pair, pair.with_dropout(0.3)))
    assert dropped != plain
    assert pair.batch_decode(dropped) == pair.batch_decode(plain)
    text = Dataset.from_dict({"src": LINES, "tgt": LINES})
    for p in (1e-12, 1):
        assert encode_dataset(text, pair.with_dropout(p))[:] == call(pair.with_dropout(p))


def side_of(pair):
    return {} if pair.target is pair.source else {"side": "src"}


def extending(pair, folder):
    bigger = pair.extend(NEW_TEXT, add=20, language_tags=["<2xx>"], **side_of(pair))
    assert list(bigger.token_to_id)[: len(pair)] == list(pair.token_to_id)
    assert len(bare(bigger, NEW_TEXT[0])) < len(bare(pair, NEW_TEXT[0]))
    assert bigger(PLAIN[0], tgt_lang="xx")["input_ids"][0] == bigger.token_to_id["<2xx>"]


def adding_symbols(pair, folder):
    bigger = pair.extend(symbols=["[x]"], **side_of(pair)).source
    assert bigger.tokenize("ein[x]en [x]").count("[x]") == 2
    assert bigger.decode(bare(bigger, "ein[x]en [x]")) == "ein[x]en [x]"


def shrinking(pair, folder):
    by_script = pair.shrink(PLAIN[:20], **side_of(pair))
    assert token_changes(pair, by_script, **side_of(pair)).added == {}
    english = sample("en", "val")
    assert [*map(by_script.tokenize, english)] == [*map(pair.tokenize, english)]
    smaller = pair.shrink(LINES[-5:], only_used=True, **side_of(pair))
    assert len(smaller) < len(pair)
    assert their_ids(smaller.source, LINES[-5:]) == bare(pair.source, LINES[-5:])


def export(toolkit, pair, folder):
    export_tokenizer(pair, folder, to=toolkit)
    assert verify(pair, folder).differences == ()
    back = import_tokenizer(folder / "eole.yaml" if toolkit == "eole" else folder)
    theirs = {1: 3} if toolkit == "fairseq" else {}  # its ID of <unk>
    for side in ("source", "target"):
        ours = [[theirs.get(id_, id_) for id_ in row] for row in bare(getattr(pair, side), LINES)]
        assert their_ids(getattr(back, side, back), LINES) == ours


def ctranslate2(pair, folder):
    model = tiny_model(MarianConfig, **pair.model_config())
    export_tokenizer(pair, folder, to="ctranslate2", model=model)
    assert verify(pair, folder, texts=LINES)


TOOLKITS = ("eole", "sentencepiece", "marian", "fairseq")
USES = {
    **{
        use.__name__: use
        for use in (bulk_encoder, saving, stock_tokenizer, command_line, dropout, ctranslate2)
    },
    **{use.__name__: use for use in (fast_engine, extending, adding_symbols, shrinking)},
    **{toolkit: functools.partial(export, toolkit) for toolkit in TOOLKITS},
}
NO_MERGES = ("imported-unigram", "imported-words")
SUFFIX_MARKER = ("suffix", "suffix-tags", "spaces-suffix", "extended-suffix", "imported-codes")
REFUSALS = [  # these kinds, in these uses, for this reason
    (NO_MERGES, ["dropout"], "has no merges to drop"),
    (["imported-words"], ["extending", "adding_symbols", "shrinking"], "only unigram and plain"),
    (SUFFIX_MARKER, ["adding_symbols"], "suffix"),
    (["imported-bpe", "imported-bytes", *NO_MERGES], TOOLKITS, "cannot be given this pipeline"),
    (["added-token"], TOOLKITS, "cannot reproduce the added tokens"),
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.external
def test_it_works_or_is_refused_with_the_reason(tmp_path, kind, use):
    reasons = [reason for kinds, uses, reason in REFUSALS if kind in kinds and use in uses]
    if reasons:
        with pytest.raises(MtvocabError, match=reasons[0]):
            USES[use](pair_of(kind), tmp_path)
    else:
        USES[use](pair_of(kind), tmp_path)


@pytest.mark.parametrize("use", [*TOOLKITS, "ctranslate2"])
@pytest.mark.parametrize("framing", [{"tgt_lang": "de"}, {"source_eos": False}], ids=str)
def test_an_export_and_verify_agree_on_any_framing(tmp_path, framing, use):
    USES[use](TranslationTokenizer(on_sample("bytes-tags"), **framing), tmp_path)
