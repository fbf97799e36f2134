"""What all toolkits share: their options, telling their files apart, and what can be given."""

import functools
import json
import os
import shutil
import tempfile

import pytest
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    TranslationTokenizer,
    export_eole,
    export_tokenizer,
    import_eole,
    import_tokenizer,
    verify,
)
from support import bare, cli, files_in, on_sample, separate, succeed, write
from toolkit_support import (
    LINES,
    codes,
    cut,
    piece_counts,
    processor,
    sentencepiece_model,
    their_ids,
)

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")

FOREIGN = [
    ("</s>: 0\n<unk>: 1\nthe: 2\n", "marian", "a Marian vocabulary"),
    ('["<unk>", "the"]', "json", "a JSON vocabulary"),
    ('{\n  "<unk>": 0,\n  "model": 1\n}', "json", "a JSON vocabulary"),
    ('{"version": "1.0", "added_tokens": [], "model": {}}', "huggingface", "a tokenizer.json"),
    ("#version: 0.2\nd o\n", "subword-nmt", "a codes file of subword-nmt"),
    ("d o 9\ndo g</w> 7\n", "fastbpe", "a codes file of fastBPE"),
    ("<s> 0 #fairseq:overwrite\nthe 9\n", "fairseq", "a fairseq dictionary"),
    ("the 9\nmadeupword0000 0\n", "fairseq", "a fairseq dictionary"),
    (sentencepiece_model(), "sentencepiece", "a SentencePiece model"),
]


@pytest.mark.parametrize(("content", "toolkit", "kind"), FOREIGN, ids=[row[1] for row in FOREIGN])
def test_a_file_is_named_for_what_it_is(tmp_path, content, toolkit, kind):
    path = write(tmp_path / "file", content)
    with pytest.raises(MtvocabError, match=f"is {kind}, not one of EOLE's"):
        import_eole(path)
    checked = cli("check", path, "--fix", "--out", tmp_path / "fixed")
    assert (checked.status, f"is {kind}, not an EOLE vocabulary" in checked.err) == (1, True)
    assert not (tmp_path / "fixed").exists()
    if toolkit != "huggingface":
        with pytest.raises(MtvocabError, match=r"`mtvocab import`|import_tokenizer converts"):
            JointBPETokenizer.load(path)


@pytest.mark.parametrize(
    "content",
    ["[\t9\n{\t3\n", '{"\t9\n":\t3\n', "\na\t2\n", "note:\t7\nthe\t3\n", "New York\nthe\n"],
)
def test_odd_words_are_still_words(tmp_path, content):
    assert verify(on_sample(), write(tmp_path / "v", content)).other.endswith("(read as EOLE's)")


@pytest.mark.parametrize("command", [["check"], ["check", "--fix", "--out"], ["import", "--out"]])
def test_a_list_of_scores(tmp_path, command):
    path = write(tmp_path / "m.vocab", "<unk>\t0\n<s>\t0\n▁the\t-1.5\n")
    done = cli(command[0], path, *command[1:], *([tmp_path / "out"] if command[1:] else []))
    assert (done.status, done.out) == (1, "")
    assert "is SentencePiece's .vocab" in done.err


def test_check_sums_up_repeated_problems(tmp_path):
    path = write(tmp_path / "v", "a\t1\n" + "".join(f"w{n}\tx\n" for n in range(1000)) + "a\t2\n")
    out = succeed("check", path, "--fix", "--out", tmp_path / "fixed").out
    assert "and 995 more unreadable counts, the last on line 1001" in out
    assert ":1002: warning: 'a' is a duplicate" in out
    assert len(out.splitlines()) < 25


def test_an_option_of_another_toolkit_is_refused(tmp_path):
    tok = on_sample()
    done = cli("export", tmp_path, "--to", "marian", "--no-counts", "--out", tmp_path / "out")
    assert done.status == 2
    assert "--counts is not an option of the export to marian. It is for eole." in done.err
    done = cli("import", write(tmp_path / "v", '["a"]'), "--vocab-size", 9, "--out", tmp_path / "o")
    assert (done.status, "--vocab-size is not an option" in done.err) == (2, True)
    with pytest.raises(MtvocabError, match="Did you mean 'counts'"):
        export_tokenizer(tok, tmp_path, to="eole", count=False)
    with pytest.raises(MtvocabError, match="Did you mean 'marian'"):
        export_tokenizer(tok, tmp_path, to="Marian")
    with pytest.raises(MtvocabError, match="holds the vocabulary alone"):
        export_tokenizer(tok, tmp_path, to="fairseq", model=tmp_path)


@pytest.mark.parametrize("place", ["tok", "tok/tokenizer.json"])
def test_an_export_takes_the_place_of_a_tokenizer(tmp_path, place):
    on_sample().save(tmp_path / "tok")
    for name, tokenizer in {"object": on_sample(), "place": str(tmp_path / place)}.items():
        export_tokenizer(tokenizer, tmp_path / name / "fairseq", to="fairseq")
        export_eole(tokenizer, tmp_path / name / "eole", relative=True)
    for toolkit in ("fairseq", "eole"):
        assert files_in(tmp_path / "place" / toolkit) == files_in(tmp_path / "object" / toolkit)


def test_an_export_of_somebody_elses_tokenizer_names_what_takes_it(tmp_path):
    model, out = write(tmp_path / "m", sentencepiece_model()), tmp_path / "out"
    for export, given in ((export_eole, model), (export_tokenizer, processor(model.read_bytes()))):
        with pytest.raises(MtvocabError, match=r"an export needs .* verify, extend_tokenizer"):
            export(given, out)
    done = cli("export", model, "--to", "marian", "--out", out)
    assert (done.status, "verify, extend and shrink take it as it is" in done.err) == (1, True)
    assert not out.exists()


def test_a_folder_of_no_toolkit(tmp_path):
    with pytest.raises(MtvocabError, match="Name the vocabulary file"):
        import_tokenizer(tmp_path)


def test_every_point_at_which_an_export_can_be_killed_is_noticed(tmp_path):
    old = export_tokenizer(on_sample("bytes-tags"), tmp_path / "old", to="fairseq")
    new = files_in(export_tokenizer(on_sample("suffix"), tmp_path / "new", to="fairseq"))
    for name, content in new.items():
        mixed = shutil.copytree(old, tmp_path / name)
        write(mixed / name, content)
        with pytest.raises(MtvocabError, match="an export was interrupted"):
            import_tokenizer(mixed)


def test_exporting_again_removes_only_its_own_leftovers(tmp_path):
    export_tokenizer(separate(), tmp_path, to="marian")
    write(tmp_path / "tgt.spm", "changed")
    write(tmp_path / "notes.txt", "mine")
    export_tokenizer(on_sample(), tmp_path, to="marian")
    assert set(files_in(tmp_path)) == {"joint.spm", "tgt.spm", "notes.txt", "mtvocab-export.json"}


@pytest.mark.parametrize(
    ("name", "content", "old_ids"),
    [
        ("dict.txt", "der 9 \nHund 7\t\n", [1, 3, 2, 2, 4, 5]),
        ("vocab.yml", "</s>: 0\n<unk>: 1\nder: 2  # checked\n", [1, 1, 1, 0, 2]),
    ],
)
def test_files_as_people_leave_them(tmp_path, name, content, old_ids):
    assert import_tokenizer(write(tmp_path / name, content)).original_ids == old_ids


def test_json_under_a_comment_is_no_list_of_words(tmp_path):
    with pytest.raises(MtvocabError, match=r"vocab\.json:1: damaged, or not a JSON file"):
        import_tokenizer(write(tmp_path / "vocab.json", '// mine\n{"<unk>": 0, "der": 1}'))


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("Ein Hund läuft.\nZwei Männer sitzen.\n", "running text"),
        ("今天天气很好，我们出去玩吧。\n", "running text"),
        ("[model]\nlayers = 6\nheads = 8\n", "a config file"),
        ("model:\n  name: big\n  layers: [6, 6]\n", "a config file"),
        ('<?xml version="1.0"?>\n<seg id="1">Hund</seg>\n', "XML or HTML"),
        ("token,count\nthe,9\ndog,4\n", "a CSV table"),
    ],
)
@pytest.mark.parametrize("format_", [None, "eole", "marian"])
def test_a_file_that_is_no_vocabulary_is_never_read_as_one(tmp_path, content, kind, format_):
    with pytest.raises(MtvocabError, match=f"is no vocabulary: it looks like {kind}"):
        import_tokenizer(write(tmp_path / "v", content), format=format_)


@pytest.mark.parametrize("rows", [3, 30_000])
@pytest.mark.parametrize("format_", [None, "eole", "fairseq", "marian"])
def test_rows_that_end_in_a_lone_cr_are_not_read_as_one_token(tmp_path, rows, format_):
    words = [f"w{row}" for row in range(rows)]
    lines = ["</s>", "<unk>", *words] if format_ == "marian" else [f"{word} 9" for word in words]
    cr, lf = (
        import_tokenizer(write(tmp_path / "dict.txt", end.join([*lines, ""])), format=format_)
        for end in "\r\n"
    )
    assert (cr.vocab, cr.original_ids) == (lf.vocab, lf.original_ids)


def test_a_refused_export_of_an_imported_pipeline_is_a_sentence(tmp_path):
    tok = import_tokenizer(write(tmp_path / "m", sentencepiece_model()))
    with pytest.raises(MtvocabError, match="cannot be given this pipeline") as refusal:
        export_tokenizer(tok, tmp_path / "out", to="marian")
    assert "{" not in str(refusal.value)
    assert len(str(refusal.value)) < 400


@pytest.mark.parametrize("content", ["</s>\n<unk>\na\n", "<blank>\n<s>\n</s>\na\n"])
def test_a_list_with_only_some_of_eoles_specials_needs_its_toolkit_named(tmp_path, content):
    with pytest.raises(MtvocabError, match='format="eole" or format="marian" or format="ctransl'):
        import_tokenizer(write(tmp_path / "v", content))
    whole = write(tmp_path / "v", "<unk>\n<blank>\n<s>\n</s>\na\n")
    assert "with EOLE's IDs" in succeed("import", whole, "--out", tmp_path / "out").out


def test_an_export_does_not_damage_that_for_another_toolkit(tmp_path):
    export_tokenizer(on_sample("bytes-tags"), tmp_path, to="eole")
    before = files_in(tmp_path)
    with pytest.raises(MtvocabError, match="holds an export for eole"):
        export_tokenizer(on_sample("bytes-tags"), tmp_path, to="fairseq")
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("toolkit", ["eole", "sentencepiece", "marian", "fairseq"])
def test_a_saved_tag_is_a_line_of_the_summary_and_no_difference(tmp_path, toolkit):
    TranslationTokenizer(on_sample("bytes-tags"), tgt_lang="de").save(tmp_path / "tok")
    done = succeed("export", tmp_path / "tok", "--to", toolkit, "--out", tmp_path / "out")
    assert ("Put '<2de>' and a space before each source" in done.out, done.err) == (True, "")
    assert "<2de>" in succeed("verify", tmp_path / "tok", tmp_path / "out").out


POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 802397\n"
WORDS = '{"</s>": 0, "<unk>": 1, "a": 2}'


@pytest.mark.parametrize(
    ("given", "pointer", "others"),
    [
        ("source.spm", "source.spm", {}),
        ("v.vocab", "v.vocab", {}),
        (".", "tokenizer.json", {}),
        (".", "tokenizer.json", {"tokenizer_config.json": "{}"}),
        (".", "source.spm", {"vocab.json": WORDS, "target.spm": POINTER}),
        (".", "spiece.model", {"tokenizer_config.json": '{"tokenizer_class": "T5Tokenizer"}'}),
        (
            "c.yaml",
            "m",
            {
                "v": "a\n",
                "c.yaml": "src_vocab: v\nshare_vocab: true\ntransforms: [sentencepiece]\n"
                "transforms_configs: {sentencepiece: {src_subword_model: m}}\n",
            },
        ),
    ],
)
def test_a_git_lfs_pointer_is_named(tmp_path, given, pointer, others):
    for name, content in {pointer: POINTER, **others}.items():
        write(tmp_path / name, content)
    for call in (import_tokenizer, functools.partial(verify, on_sample())):
        with pytest.raises(MtvocabError, match=f"{pointer}: is a Git LFS pointer.*`git lfs pull`"):
            call(tmp_path / given)


def test_weights_that_were_not_fetched_do_not_stop_an_import(tmp_path):
    on_sample().save(tmp_path)
    write(tmp_path / "model.safetensors", POINTER)
    assert import_tokenizer(tmp_path).vocab == on_sample().vocab


@pytest.fixture
def pipe():
    """Return the name of a pipe that holds some content, as a shell's `<(...)` does."""
    ends = []

    def make(content):
        reading, writing = os.pipe()
        ends.append(reading)
        os.write(writing, content.encode())
        os.close(writing)
        return f"/dev/fd/{reading}"

    yield make
    for end in ends:
        os.close(end)


@pytest.mark.parametrize(
    ("content", "old_ids"),
    [
        ("</s>: 0\n<unk>: 1\nthe: 2\n", [1, 1, 1, 0, 2]),
        ("the 9\nmadeupword0000 0\n", [1, 3, 2, 2, 4, 5]),
    ],
)
def test_a_pipe_is_told_from_its_content(tmp_path, pipe, content, old_ids):
    assert import_tokenizer(pipe(content)).original_ids == old_ids
    succeed("import", "-", "--out", tmp_path, stdin=content)
    assert JointBPETokenizer.load(tmp_path).original_ids == old_ids


def test_messages_name_the_pipe_and_not_its_copy(tmp_path, pipe):
    name = pipe("the 9\ndog 4\n")
    with pytest.raises(MtvocabError, match=f"^{name}: several toolkits read rows such as"):
        import_tokenizer(name)
    failed = cli("import", "-", "--out", tmp_path, stdin="</s>: 0\n<unk>: 1\na: 2\na: 3\n")
    assert "stdin:4: 'a' already has the ID 2" in failed.err
    done = succeed("import", "-", "--out", tmp_path, stdin=codes())
    assert done.out.startswith("stdin: gives the IDs of subword-nmt")


def test_the_subword_model_through_a_pipe(tmp_path, pipe):
    rows = ["<unk>", *(token for token, _ in piece_counts())]
    tok = import_tokenizer(write(tmp_path / "v", json.dumps(rows)), pipe(codes()))
    expected = [[rows.index(piece) if piece in rows else 0 for piece in row] for row in cut(LINES)]
    assert their_ids(tok, LINES) == expected


def test_tokenizer_objects(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    theirs = processor(sentencepiece_model())
    assert their_ids(import_tokenizer(theirs), LINES) == theirs.encode(LINES)

    ours = on_sample()
    backend = Tokenizer.from_str(ours.backend_tokenizer.to_str())
    stock = PreTrainedTokenizerFast(tokenizer_object=backend, model_max_length=77)
    for given in (ours, backend, stock):
        tok = import_tokenizer(given)
        assert their_ids(tok, LINES) == bare(ours, LINES)
    assert tok.model_max_length == 77
    assert not list(tmp_path.iterdir())


def test_any_other_object_is_named():
    with pytest.raises(MtvocabError, match=r"A dict is no tokenizer\. Give a saved folder"):
        import_tokenizer({"<unk>": 0})
