"""A lone SentencePiece model is edited, and judged by SentencePiece."""

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2 as proto

from checkpoints import piece_model
from mtvocab import MtvocabError, adapt_model, export_tokenizer, extend_tokenizer, shrink_tokenizer
from support import SAMPLE, cli, files_in, ntrex, on_sample, sample, succeed, write
from toolkit_support import processor

KINDS = [
    ("unigram", {}),
    ("bpe", {}),
    ("unigram", {"byte_fallback": True, "user_defined_symbols": "<i>", "control_symbols": "<c>"}),
    ("bpe", {"byte_fallback": True, "normalization_rule_name": "identity"}),
    ("unigram", {"unk_id": 650, "eos_id": 699, "pad_id": 698, "bos_id": -1}),
]


def pieces(model):
    return [model.id_to_piece(id_) for id_ in range(len(model))]


def specials(model):
    ids = (model.pad_id(), model.unk_id(), model.bos_id(), model.eos_id())
    return [id_ >= 0 and model.id_to_piece(id_) for id_ in ids]


@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_extending(kind, options, tmp_path):
    file, russian = write(tmp_path / "own.model", piece_model(kind, **options)), ntrex("ru")[:500]
    text = write(tmp_path / "ru", "\n".join(russian))
    reserved = ["--language-tags", "auto", "--symbols", "<b>"]
    succeed(
        "extend", file, "--lang", f"ru={text}", "--add", 500, *reserved, "--out", tmp_path / "o"
    )
    assert list(files_in(tmp_path / "o")) == ["own.model"]

    old, new = processor(file.read_bytes()), processor((tmp_path / "o/own.model").read_bytes())
    assert (pieces(new)[:700], len(new), specials(new)) == (pieces(old), 1202, specials(old))
    ids = [id_ for row in new.encode(russian) for id_ in row]
    assert new.unk_id() not in ids
    assert len(ids) < 0.6 * sum(map(len, russian))
    assert new.decode(new.encode("<2ru> что<b> <b>это")) == "<2ru> что<b> <b>это"
    assert {"<2ru>", "<b>"} <= set(new.encode("<2ru> что<b>", out_type=str))

    spec = proto.ModelProto.FromString(new.serialized_model_proto())
    spec.normalizer_spec.add_dummy_prefix = spec.normalizer_spec.remove_extra_whitespaces = False
    exact = processor(spec.SerializeToString())
    learned = pieces(new)[700:]
    assert [exact.encode(p.replace("▁", " "), out_type=str) for p in learned] == [
        [p] for p in learned
    ]


@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_shrinking(kind, options):
    old, english, german = processor(piece_model(kind, **options)), sample("en"), sample("de")
    new = shrink_tokenizer(old, english, verbose=False, only_used=True)
    assert isinstance(new, sentencepiece.SentencePieceProcessor)
    assert len(new) < len(old) - 50
    assert new.encode(english, out_type=str) == old.encode(english, out_type=str)
    assert new.decode(new.encode(german)) == old.decode(old.encode(german))
    assert specials(new) == specials(old)
    spec = proto.ModelProto.FromString(new.serialized_model_proto()).trainer_spec
    assert (spec.unk_id, spec.eos_id, spec.vocab_size) == (new.unk_id(), new.eos_id(), len(new))
    assert {p for p in pieces(old) if p.startswith("<")} <= set(pieces(new))


def test_old_text_steers_a_unigram_model():
    old, english = processor(piece_model("unigram")), sample("en")

    def outcome(**options):
        new = extend_tokenizer(old, ntrex("fr"), 500, verbose=False, **options)
        rows = zip(old.encode(english), new.encode(english), strict=True)
        return sum(before != after for before, after in rows), sum(
            map(len, new.encode(ntrex("fr")))
        )

    (changed, tokens), (changed_blindly, _) = outcome(old_text=english), outcome()
    assert changed <= 0.01 * len(english) < changed_blindly
    assert tokens < 0.8 * sum(map(len, old.encode(ntrex("fr"))))


def test_refusals(tmp_path):
    old = processor(piece_model("bpe"))
    export_tokenizer(on_sample(), tmp_path / "ours", "sentencepiece")
    exported = processor(next(tmp_path.glob("ours/*.model")).read_bytes())
    for call, message in [
        (
            lambda: shrink_tokenizer(processor(piece_model("word")), ["a"], only_used=True),
            "word or character",
        ),
        (lambda: shrink_tokenizer(exported, ["a"], only_used=True), "export of mtvocab's"),
        (lambda: shrink_tokenizer(old), "Give the text"),
        (lambda: extend_tokenizer(old, symbols=["ing"]), "piece of another kind"),
        (lambda: adapt_model(None, old, old), "edit the checkpoint"),
    ]:
        with pytest.raises(MtvocabError, match=message):
            call()

    file = write(tmp_path / "own.model", piece_model("bpe"))
    for options, message in [
        (["--out", tmp_path, "--overwrite"], "is read as input"),
        (["--out", tmp_path / "o", "--with-model"], "edit the checkpoint"),
    ]:
        assert message in cli("shrink", file, SAMPLE / "train.en", *options).err
    assert file.read_bytes() == piece_model("bpe")
