"""The browser test reads the same through the UI's own dialect."""

import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipr_mlflow.tracking import markdown, runs

MARKUP = [
    "<img src=x>",
    "[a](b)",
    "*a*",
    "_a_",
    "a|b",
    "`a`",
    "# a",
    "- a",
    "1. a",
    "&amp;",
    "~~a~~",
]


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126)) | st.sampled_from(MARKUP))
def test_text_keeps_every_character_and_leaves_no_markup(words):
    written = markdown.text(words)
    assert html.unescape(written) == words
    assert not re.search(r"[<>\[\]*`|#~\\&]|^[-_+]|://", re.sub(r"&#\d+;", "x", written))


def test_ordinary_text_stays_readable():
    words = "Coverage is right: 95% intervals held 94.1% (91% to 97%) of sale_price."
    assert markdown.text(words) == words


@pytest.mark.parametrize("line", ["```", "a\n```", "a\r ~~~"])
def test_no_line_closes_its_block(line):
    assert len(re.findall(r"(?m)^ {0,3}(```|~~~)", markdown.block([line]))) == 2


def test_a_summary_keeps_its_tables_aligned():
    lines = ["One.", "Two.", "", "  picp   0.9", "  rmse   1.2", "", "Three."]
    expected = "One.\n\nTwo.\n\n```\n  picp   0.9\n  rmse   1.2\n```\n\nThree."
    assert markdown.from_summary(lines) == expected


def test_a_long_description_is_cut_between_lines():
    cut = markdown.shortened("0123456789\n" * 1000, runs.LONGEST_DESCRIPTION)
    assert len(cut) <= runs.LONGEST_DESCRIPTION
    assert set(cut.split()) == {"0123456789", "…"}


@pytest.mark.parametrize("longest", range(60, 260, 10))
def test_a_cut_leaves_tables_and_blocks_whole_and_no_heading_alone(longest):
    table = markdown.table(["name", "value"], [("a", 1), ("b", 2)])
    block = markdown.block(["  one", "", "| two"])
    parts = ["Words. " * 7 + "End.", "#### Table", table, "Then:", block, "More. " * 20]
    cut = markdown.shortened("\n\n".join(parts), longest)
    assert len(cut) <= longest
    assert cut in ["\n\n".join([*parts[:count], "…"]) for count in (1, 3, 5)]
