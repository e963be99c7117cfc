from markdown_it import MarkdownIt

from compendium.text import csv_text, escape_markdown


def test_markdown_shows_text_as_it_is():
    shown = MarkdownIt().renderInline(escape_markdown("<b>*a*</b> [x](y) `z` & more $5"))
    assert shown == "&lt;b&gt;*a*&lt;/b&gt; [x](y) `z` &amp; more <span>$</span>5"


def test_a_spreadsheet_gets_numbers_but_no_formula():
    assert csv_text([["=A1", "-x", " @a", "+1+1"]]) == "'=A1,'-x,' @a,'+1+1\n"
    assert csv_text([["-1e-3", -float("inf"), None, "plain"]]) == "-1e-3,-inf,,plain\n"
