import tracemalloc

import pytest

from mtvocab import MtvocabError, MtvocabWarning
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.tmx import tmx_rows
from support import write


def unit(*texts):
    variants = (f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in texts)
    return f"<tu>{''.join(variants)}</tu>\n"


def memory(*units, top=""):
    return f"{top}<tmx><body>\n{''.join(units)}</body></tmx>"


PLAIN = unit(("de", "a"), ("en", "b"))


@pytest.fixture
def read(tmp_path):
    def rows(content, columns=("de", "en")):
        return list(tmx_rows(write(tmp_path / "a.tmx", content), columns, BadLines()))

    return rows


def test_inline_codes_are_left_out(read):
    text = (
        '<bpt>&lt;a title="<sub>x</sub>"></bpt>a<ept>y</ept> &amp; <hi>b<it>z</it></hi><ut>u</ut>'
    )
    assert read(memory(unit(("de", text), ("en", "<![CDATA[<c>]]>")))) == [("a & b", "<c>")]


def test_a_code_finds_its_variants_but_prefers_itself(read):
    units = unit(("DE_at", "a"), ("en-GB", "b"), ("EN", "c")), unit(("de-DE", "d"), ("en-US", "e"))
    assert read(memory(*units)) == [("a", "c"), ("d", "e")]


def test_a_unit_without_a_language_stays_aligned(read):
    with pytest.warns(MtvocabWarning, match="1 of 2 units lack 'de'"):
        assert read(memory(unit(("en", "c")), PLAIN)) == [("", "c"), ("a", "b")]


def test_a_second_text_in_a_language_is_not_dropped_in_silence(read):
    with pytest.warns(MtvocabWarning, match="a.tmx:2: has several texts in 'de'"):
        assert read(memory(unit(("de", "a"), ("de", "c"), ("en", "b")))) == [("a", "b")]


def test_a_dtd_is_not_read(read, tmp_path):
    dtd = write(tmp_path / "tmx14.dtd", '<!ENTITY x "from the DTD">')
    top = f'<!DOCTYPE tmx SYSTEM "{dtd}">'
    assert read(memory(PLAIN, top=top)) == [("a", "b")]
    with pytest.raises(MtvocabError, match="the entity 'x' is never expanded"):
        read(memory(unit(("de", "&x;"), ("en", "b")), top=top))


BAD = {
    "a.tmx:1: the entity 'a'": memory(top='<!DOCTYPE tmx [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>'),
    "a.tmx:1: the entity 'f'": memory(top='<!DOCTYPE tmx [<!ENTITY f SYSTEM "a.tmx">]>'),
    "nest over 100 deep": memory(unit(("de", "<hi>" * 100_000))),
    "longer than 8 MiB": memory(unit(("de", "a" * 9_000_000))),
    "a.tmx:3: not well-formed": memory(PLAIN)[:-3],
    "not well-formed .* UTF-8 or UTF-16": memory(top='<?xml version="1.0" encoding="gbk"?>'),
    "is not TMX: it starts with 'xliff'": "<xliff/>",
    "no unit is in 'en'.*'de', 'fr'": memory(unit(("de", "a"), ("fr", "b"))),
    "a.tmx:2: 'de' could be any of": memory(unit(("de-AT", "a"), ("de-CH", "b"))),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_memories(read, message):
    with pytest.raises(MtvocabError, match=message):
        read(BAD[message])


def test_of_three_languages_none_is_guessed(read):
    with pytest.raises(MtvocabError, match=r"the languages are \['de', 'en', 'fr'\]"):
        read(memory(unit(("de", "a"), ("en", "b"), ("fr", "c"))), ["src", "tgt"])


def test_memory_stays_flat(tmp_path):
    def peak(units):
        path = write(tmp_path / "a.tmx", memory(unit(("de", "a" * 2000), ("en", "b")) * units))
        tracemalloc.start()
        try:
            assert sum(1 for _ in tmx_rows(path, ["de", "en"], BadLines())) == units
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(4000) < 1.5 * peak(400)
