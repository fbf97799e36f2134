import tracemalloc
import warnings

import pytest

from mtvocab import MtvocabError, MtvocabWarning
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.tmx import tmx_rows
from support import write


def unit(*texts, source=None):
    variants = (f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in texts)
    srclang = f' srclang="{source}"' if source else ""
    return f"<tu{srclang}>{''.join(variants)}</tu>\n"


def memory(*units, top="", source=None):
    header = f'<header srclang="{source}"/>' if source else ""
    return f"{top}<tmx>{header}<body>\n{''.join(units)}</body></tmx>"


PLAIN = unit(("de", "a"), ("en", "b"))
SIDES = ("src", "tgt")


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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("columns", [SIDES, ("1", "2")])
@pytest.mark.parametrize(
    ("in_header", "in_unit", "target", "source"),
    [
        ("en-US", None, "de", "en"),
        ("en", None, "de-DE", "en-US"),
        ("EN_us", None, "de", "en-GB"),
        ("en-US", None, "en-GB", "en-US"),
        ("*all*", "en", "de", "en"),
        ("de", "en", "de", "en"),
    ],
)
def test_the_source_is_the_one_that_the_file_names(
    read, columns, in_header, in_unit, target, source
):
    texts = [(target, "target"), (source, "source")]
    units = unit(*texts, source=in_unit), unit(*texts[::-1], source=in_unit)
    assert read(memory(*units, source=in_header), columns) == [("source", "target")] * 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [(None, "the file"), ("*all*", "the file"), ("fr", "srclang='fr'"), ("en", "srclang='en'")],
)
def test_a_guess_at_the_source_is_never_silent(read, source, cause):
    content = memory(unit(("en-GB", "a"), ("en-US", "b")), source=source)
    with pytest.warns(MtvocabWarning, match=f"{cause} does not say .* 'en-GB' is taken"):
        assert read(content, SIDES) == [("a", "b")]


def test_units_of_both_directions_keep_a_language_in_each_column(read):
    backwards = unit(("en", "d"), ("de", "c"), source="en-US")
    with pytest.warns(MtvocabWarning, match="1 of 3 units name 'en' as their source"):
        rows = read(memory(backwards, PLAIN, PLAIN, source="de"), SIDES)
    assert rows == [("c", "d"), ("a", "b"), ("a", "b")]


@pytest.mark.parametrize("columns", [SIDES, ("1", "2")])
def test_the_first_unit_need_not_have_both_languages(read, columns):
    with pytest.warns(MtvocabWarning, match="1 of 2 units lack 'de'"):
        rows = read(memory(unit(("en", "c")), PLAIN, source="en"), columns)
    assert rows == [("c", ""), ("b", "a")]


def test_a_third_language_further_down_is_named(read):
    later = unit(("de", "c"), ("en", "d"), ("fr", "e"))
    with pytest.warns(MtvocabWarning, match=r"the text in \['fr'\] is left out"):
        assert read(memory(PLAIN, later, source="de"), SIDES) == [("a", "b"), ("c", "d")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('one<ph type="lb">&lt;br/&gt;</ph>two', "one two"),
        ('one<ph type="pb"/><hi>two</hi>s', "one twos"),
        ("one<ph>&lt;BR /&gt;</ph>two", "one two"),
        (r"one<ut>\par </ut>two", "one two"),
        ('one <ph type="lb"/>two<ph type="lb"/> three', "one two three"),
        ('<ph type="lb"/>one<ph type="lb"/>', "one"),
        ('one<bpt type="bold">&lt;b&gt;</bpt>s<ept>&lt;/b&gt;</ept>', "ones"),
    ],
)
def test_a_break_parts_words(read, text, expected):
    assert read(memory(unit(("de", text), ("en", "b")))) == [(expected, "b")]


def test_a_variant_with_its_own_column_is_not_copied_into_its_language(read):
    units = unit(("pt-BR", "a")), unit(("pt-PT", "b"), ("pt-br", "c"))
    with pytest.warns(MtvocabWarning, match="1 of 2 units lack 'pt',"):
        assert read(memory(*units), ["pt", "pt-BR"]) == [("", "a"), ("b", "c")]


def test_a_variant_without_a_segment_is_named(read):
    with pytest.warns(MtvocabWarning, match="lack 'de'.* line 3, its <tuv> has no <seg>"):
        assert read(memory(PLAIN, PLAIN.replace("<seg>a</seg>", "a"))) == [("a", "b"), ("", "b")]
    with warnings.catch_warnings(action="error"):
        assert read(memory(unit(("de", ""), ("en", "b")))) == [("", "b")]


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
    "its encoding cannot .* UTF-16": memory(top='<?xml version="1.0" encoding="gbk"?>'),
    "a.tmx:2: .* a character that XML forbids": memory(unit(("de", "a&#x1F;"), ("en", "b"))),
    "a.tmx:2: .* holds a control character": memory(unit(("de", "a\x1f"), ("en", "b"))),
    "HTML's entities": memory(unit(("de", "a&nbsp;"), ("en", "b"))),
    "not joined": memory(PLAIN) * 2,
    "no unit has text in 'de'.* has no <seg>": memory(PLAIN.replace("<seg>a</seg>", "a")),
    "is not TMX: it starts with 'xliff'": "<xliff/>",
    "no unit has text in 'en'.*'de', 'fr'": memory(unit(("de", "a"), ("fr", "b"))),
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
