"""Exports and imports against Marian itself. An error aborts its process, so it runs in a child."""

import numpy as np
import pytest

from mtvocab import TranslationTokenizer, export_tokenizer, import_tokenizer
from support import SAMPLE, bare, environment, held_out, on_sample, run, sample, trained, write
from toolkit_support import LINES, processor, their_ids

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")]

TINY = """--type transformer --dim-emb 16 --transformer-dim-ffn 16 --transformer-heads 2
--enc-depth 1 --dec-depth 1 --after 20u --mini-batch 16 --seed 1"""


class Marian:
    """A tiny model, trained on the spot."""

    def __init__(self, folder, vocabs, texts=(SAMPLE / "train.de", SAMPLE / "train.en")):
        self.folder, self.vocabs = folder, vocabs
        self.run("train", *TINY.split(), "--model", "model.npz", "--train-sets", *texts)
        self.weights = dict(np.load(folder / "model.npz"))

    def run(self, command, *arguments, **options):
        common = ["--cpu-threads", 1, "--workspace", 200, "--vocabs", *self.vocabs]
        program = environment("marian") / "pymarian"
        output = run(program, command, *common, *arguments, cwd=self.folder, **options)
        return output.removesuffix("\n").split("\n")

    def decode(self, model, *arguments, **options):
        greedy = ["--beam-size", 1, "--allow-unk", "--no-spm-decode"]
        return self.run("decode", "--models", model, *greedy, *arguments, **options)

    def pieces(self, lines):
        """How Marian cuts target text, which it is forced to emit."""
        source = write(self.folder / "source", "a\n" * len(lines))
        target = write(self.folder / "target", "\n".join([*lines, ""]))
        limits = ["--max-length-factor", 100, "--mini-batch", 64]
        ending = self.favouring(3)  # or it would go on after the forced text
        emitted = self.decode(ending, "--force-decode", *limits, "--input", source, target)
        return [line.split(" ") for line in emitted]

    def favouring(self, id_):
        """A model in which that row of the output layer wins."""
        bias = self.weights["decoder_ff_logit_out_b"].copy()
        bias[0, id_] = 30
        np.savez(self.folder / "biased.npz", **self.weights | {"decoder_ff_logit_out_b": bias})
        return "biased.npz"

    def emitted_for(self, id_):
        return self.decode(self.favouring(id_), input="a\n")[0].split(" ")[0]


def edited_pair():
    source = trained(sample("de"), 600, byte_fallback=True)
    target = trained(sample("de"), 700, byte_fallback=True, symbols=["<b>"], split_digits=True)
    target = target.extend(sample("en"), add=99, language_tags=["<2de>"]).shrink(
        sample("en"), only_used=True
    )
    return TranslationTokenizer(source, target)


@pytest.mark.parametrize(
    "make",
    [
        lambda: TranslationTokenizer(on_sample()),
        lambda: TranslationTokenizer(on_sample("suffix-tags")),
        edited_pair,
    ],
    ids=["prefix", "suffix", "separate-edited-bytes"],
)
def test_marian_trains_from_the_export_and_emits_our_ids(tmp_path, make):
    pair = make()
    models = sorted(export_tokenizer(pair, tmp_path / "out", to="marian").glob("*.spm"))
    marian, tok = Marian(tmp_path, [models[0], models[-1]]), pair.target
    sizes = [len(marian.weights[f"{side}_Wemb"]) for side in ("encoder", "decoder")]
    assert sizes == [len(pair.source), len(tok)]

    spelling = processor(models[-1].read_bytes()).id_to_piece
    short = [line[:40] for line in held_out()[::100]]
    lines = [*LINES, *short, "<2de> a <b>dog</b> 1990 u\u0308ber"]
    lines = [line for line in lines if 1 not in bare(tok, line)]
    assert len(lines) > 50
    emitted = marian.pieces(lines)
    assert emitted == [list(map(spelling, row)) for row in bare(tok, lines)]
    ids = bare(tok, "the dog")
    assert [marian.emitted_for(id_) for id_ in (ids[0], ids[-1], 3)] == [
        *(tok.id_to_token[id_].replace("</w>", "▁") for id_ in (ids[0], ids[-1])),
        "",
    ]


def test_the_vocabulary_that_marian_writes(tmp_path):
    words = ["no", "1", "0x1F", "~", "null", "a:", "'s", "#", "?", '"', "\\", "a\x85b", "\x1c"]
    text = write(tmp_path / "text", f"{' '.join(words)}\n" * 40)
    marian = Marian(tmp_path, ["v.yml", "v.yml"], [text, text])
    tok = import_tokenizer(tmp_path / "v.yml")
    (ids,) = their_ids(tok, [" ".join(words)])
    assert sorted(ids) == list(range(2, len(marian.weights["decoder_Wemb"])))
    for word in ("no", "0x1F", '"', "a\x85b"):
        assert marian.emitted_for(ids[words.index(word)]) == word
