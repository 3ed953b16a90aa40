"""Colouring never changes what a diff or a reply says."""

import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fmlbench.diffs import unified_diff
from fmlbench.terminal import printable
from fmlbench.viewer.highlight import diff_lines, with_coloured_code

LINES = [
    "def f(x):",
    '    """A',
    '    b"""',
    "-- x",
    "++ y",
    "@@ -1 +1 @@",
    "X = '<b>&'",
    "X = 2",
    "",
]
FENCES = ["```python", "```", "```html", "<script>\x1b"]
files = st.lists(st.sampled_from(LINES), max_size=25)


def shown(markup):
    return html.unescape(re.sub(r'</?(span|mark)( class="\w+")?>', "", str(markup)))


@given(old=files, new=files)
def test_each_line_of_a_diff_has_its_own_number_and_text(cases, old, new):
    before, after = ("".join(f"{line}\n" for line in lines) for lines in (old, new))
    lines = diff_lines("a.py", unified_diff("a.py", before, after), after)
    cases(coloured=any("<span" in line.html for line in lines))
    for line in lines:
        assert "<b>" not in line.html
        assert line.old is None or shown(line.html) == old[line.old - 1]
        assert line.new is None or shown(line.html) == new[line.new - 1]
    kinds = [line.kind for line in lines]
    assert kinds.count("added") - kinds.count("removed") == len(new) - len(old)


@given(before=files, code=files, after=st.lists(st.sampled_from(LINES + FENCES), max_size=9))
def test_a_reply_keeps_its_text(cases, before, code, after):
    reply = "\n".join([*before, "```python", *code, *after])
    markup = with_coloured_code(reply)
    cases(coloured="<span" in markup)
    assert shown(markup) == printable(reply) and "<script" not in markup


@pytest.mark.parametrize(
    "hidden", "\u202e\u200b\u200d\u200f\u2028\ufe0f\ufeff\U000e0041", ids=ascii
)
def test_an_invisible_character_is_spelled_out(hidden):
    code, spelled = f"is{hidden}_test = 1", f"is{ascii(hidden)[1:-1]}_test = 1"
    added = diff_lines("a.py", unified_diff("a.py", "is_test = 1\n", f"{code}\n"), code)[-1]
    assert shown(added.html) == shown(with_coloured_code(code)) == spelled


def test_emoji_and_other_scripts_keep_their_joiners():
    reply = "\u26a0\ufe0f \U0001f469\u200d\U0001f52c \u0645\u06cc\u200c\u0631\u0648\u0645"
    assert shown(with_coloured_code(reply)) == reply


def test_a_hunk_that_begins_inside_a_string_is_coloured_as_the_file_is():
    before = 'def f():\n    """\n' + "    if\n" * 9 + '    """\n    return 1\n'
    after = before.replace("return 1", "return 2")
    _, first, *_, last = diff_lines("a.py", unified_diff("a.py", before, after), after)
    assert first.html == '<span class="string">    if</span>'
    assert '<span class="keyword">return</span>' in last.html
