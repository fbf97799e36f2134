"""`verify` and `import` with names on the Hub."""

import pytest
from transformers import AutoTokenizer

from mtvocab import MtvocabError, export_tokenizer, import_tokenizer, verify
from support import bare, cli, download, sample, succeed
from toolkit_support import copy_with_swapped_tokens, their_ids

pytestmark = pytest.mark.external

T5, SMOL = "google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.parametrize(("name", "marker"), [(T5, "▁"), (SMOL, "Ġ")])
def test_a_name_against_itself_and_a_changed_copy(tmp_path, name, marker):
    folder = download(name)
    assert succeed("verify", name, name).out.startswith(f"{name} (a Hugging Face folder): ")
    assert verify(AutoTokenizer.from_pretrained(folder), name).differences == ()

    changed = copy_with_swapped_tokens(folder, tmp_path / "changed", f"{marker}the", f"{marker}of")
    [here], [there] = (
        bare(AutoTokenizer.from_pretrained(f), [" the"])[0] for f in (folder, changed)
    )
    assert here != there
    done = cli("verify", name, changed)
    assert (done.status, f"'{marker}the' is {here} here and {there} there" in done.out) == (1, True)
    assert verify(changed, name).answer == "other IDs"


@pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")
def test_a_name_is_imported_and_not_exported(tmp_path):
    stock, lines = AutoTokenizer.from_pretrained(download(T5)), sample("en", "val")
    tok = import_tokenizer(T5)
    assert their_ids(tok, lines) == bare(stock, lines)
    assert tok.original_ids[tok.bos_token_id] == stock.pad_token_id  # where its decoder starts
    with pytest.raises(MtvocabError, match=f"{T5}: an export needs a tokenizer with mtvocab's"):
        export_tokenizer(T5, tmp_path)
