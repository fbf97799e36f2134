"""Random changes to an export that holds a SentencePiece model, for `random_changes.Tally`."""

import functools
import shutil

from sentencepiece import SentencePieceProcessor
from sentencepiece import sentencepiece_model_pb2 as proto

from external.random_changes import hard_lines
from mtvocab import TranslationTokenizer, export_tokenizer
from mtvocab.formats.agreement import probes_for, word_of
from support import bare, on_sample, sample
from toolkit_support import sentencepiece_model

Piece = proto.ModelProto.SentencePiece

PIPELINES = ("default", "bytes-tags", "suffix-tags", "nfkc-lower", "symbols")


@functools.cache
def exported(root, toolkit, pipeline):
    return export_tokenizer(on_sample(pipeline), root / f"{toolkit}-{pipeline}", to=toolkit)


class Case:
    """A copy of one export, the tokenizer that it is held against, and a user's text."""

    def __init__(self, rng, root, toolkit, pipelines=PIPELINES):
        self.rng, self.root, self.toolkit, self.pipelines = rng, root, toolkit, pipelines
        self.pipeline = rng.choice(pipelines)
        self.tok = on_sample(self.pipeline)
        self.original = exported(root, toolkit, self.pipeline)
        shutil.rmtree(root / "changed", ignore_errors=True)
        self.folder = shutil.copytree(self.original, root / "changed")
        self.rivals = []  # further questions, about the pieces that were changed
        plain = rng.sample(sample("de"), 20)
        self.text = rng.choices([None, plain, hard_lines(rng, self.tok)], [1, 5, 4])[0]

    def pair(self):
        """Mostly as Marian and fairseq frame a source; sometimes without its end, or with a tag."""
        pair = TranslationTokenizer(self.tok, source_eos=self.rng.random() > 0.05)
        if "tags" in self.pipeline and self.rng.random() < 0.1:
            pair.tgt_lang = "de"
        return pair

    def questions(self):
        """What the toolkit is asked, beside the user's text: probe lines, and the whole sample."""
        text = [line for name in ("de", "en") for line in (*sample(name), *sample(name, "val"))]
        return [*probes_for(self.tok.backend_tokenizer), *text]

    def change_model(self, name):
        """Change the model file of that name, or leave it, and say how."""
        path, rng = self.folder / name, self.rng
        change = rng.choices(
            [_nothing, _harmless, _rows, _scores, _normalizer, _options, None],
            [4, 3, 4, 4, 2, 2, 1],
        )[0]
        if change is None:
            return self.change_file(name)
        model, before = (proto.ModelProto.FromString(path.read_bytes()) for _ in range(2))
        said = change(rng, model, len(self.tok))
        path.write_bytes(model.SerializeToString())
        if [p.piece for p in model.pieces] == [p.piece for p in before.pieces]:
            self.rivals = self._rivals(before, model)
        elif len(model.pieces) > len(before.pieces):
            self.rivals = [word_of(model.pieces[-1].piece)]
        return f"{self.pipeline}: {said}"

    def _rivals(self, before, after):
        """Words in which a changed piece overlaps another, and that were cut right before."""
        pieces = [piece.piece for piece in before.pieces]
        moved = [a.piece for a, b in zip(before.pieces, after.pieces, strict=True) if a != b][:2]
        pairs = [pair for a in moved for b in pieces for pair in ((a, b), (b, a))]
        joined = (a + b[n:] for a, b in pairs for n in range(1, len(b)) if a.endswith(b[:n]))
        words = [word_of(word) for word in joined] or ["a"]
        theirs = SentencePieceProcessor(model_proto=before.SerializeToString()).encode(words)
        rows = zip(words, theirs, bare(self.tok, words), strict=True)
        return [word for word, there, here in rows if there == here]

    def change_file(self, name):
        """Replace a file by that of another run, or cut it short."""
        path, other = self.folder / name, self.rng.choice([*self.pipelines, None])
        if other:
            shutil.copy(exported(self.root, self.toolkit, other) / name, path)
            return f"{self.pipeline}: {name} from {other}"
        path.write_bytes(path.read_bytes()[: self.rng.randrange(1, 5000)])
        return f"{self.pipeline}: {name} cut short"

    def verified(self, name):
        """The folder, or the one file without the manifest that could give a change away."""
        if self.rng.random() < 0.5:
            return self.folder
        (self.folder / "mtvocab-export.json").unlink()
        return self.folder / name


def _nothing(rng, model, size):
    return "no change"


def _harmless(rng, model, size):
    key, value = rng.choice(
        [("model_prefix", "mine"), ("vocab_size", 32000), ("split_by_number", False), (None, 2)]
    )
    if key:
        setattr(model.trainer_spec, key, value)
        return f"{key}={value}"
    for piece in model.pieces:
        piece.score *= value
    return "all scores doubled"


def _rows(rng, model, size):
    one, other = rng.sample(range(size), 2)
    pieces, how = model.pieces, rng.choice(["added", "removed", "swapped", "respelled", "unused"])
    if how == "added":
        pieces.add(piece=pieces[one].piece + rng.choice("enж"), score=-10_000)
    elif how == "removed":
        del pieces[rng.choice([one, size - 1])]
    elif how == "swapped":
        first, second = (pieces[id_].SerializeToString() for id_ in (one, other))
        pieces[one].ParseFromString(second)
        pieces[other].ParseFromString(first)
    elif how == "respelled":
        pieces[one].piece += "x"
    else:
        pieces[one].type = rng.choice([Piece.UNUSED, Piece.CONTROL, Piece.USER_DEFINED])
        how = f"of type {pieces[one].type}"
    return f"piece {one} {how}"


def _scores(rng, model, size):
    one = rng.choice([id_ for id_ in range(size - 1) if model.pieces[id_].score < 0])
    other = rng.choice([one + 1, rng.randrange(one, size), rng.randrange(size)])
    first, second = model.pieces[one], model.pieces[other]
    first.score, second.score = second.score, first.score
    return f"the scores of {one} and {other} swapped"


def _normalizer(rng, model, size):
    spec = model.normalizer_spec
    flag = rng.choice(
        ["add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces", "", ""]
    )
    if flag:
        setattr(spec, flag, False)
        return f"{flag}=false"
    rule = rng.choice(["identity", "nmt_nfkc", "nfkc", "nmt_nfkc_cf"])
    stock = proto.ModelProto.FromString(sentencepiece_model(normalization_rule_name=rule))
    spec.precompiled_charsmap = stock.normalizer_spec.precompiled_charsmap
    return f"the rule {rule}"


def _options(rng, model, size):
    spec = model.trainer_spec
    key, value = rng.choice(
        [
            ("byte_fallback", not spec.byte_fallback),
            ("treat_whitespace_as_suffix", not spec.treat_whitespace_as_suffix),
            ("model_type", rng.choice([spec.UNIGRAM, spec.WORD, spec.CHAR])),
            ("eos_piece", rng.choice(["</s>", "<bos>"])),
            ("bos_piece", "<s>"),
            ("pad_piece", "<blank>"),
            ("eos_id", 7),
        ]
    )
    setattr(spec, key, value)
    return f"{key}={value}"
