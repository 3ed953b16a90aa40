import difflib
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from fmlbench.diffs import BoundedMatcher, unified_diff

LINES = st.lists(st.sampled_from("abcdefghijklmnop").map("{}\n".format), max_size=30)


@given(LINES, LINES)
def test_an_ordinary_diff_is_difflibs(old, new):
    expected = "".join(difflib.unified_diff(old, new, "a/f", "b/f"))
    assert unified_diff("f", "".join(old), "".join(new)) == expected


@given(LINES, LINES)
def test_the_quick_match_still_turns_the_old_lines_into_the_new(old, new):
    with patch("fmlbench.diffs._MOST_COMPARISONS", -1):
        changes = BoundedMatcher(old, new).get_opcodes()
    assert [line for _, i, k, _, _ in changes for line in old[i:k]] == old
    parts = (old[i:k] if how == "equal" else new[j:m] for how, i, k, j, m in changes)
    assert [line for part in parts for line in part] == new


def test_every_second_line_of_200_000_changes():
    """difflib alone takes hours over this, far past the limit on any test."""
    old = [f"x{n} = {n}\n" for n in range(200_000)]
    new = [f"y{line}" if n % 2 else line for n, line in enumerate(old)]
    body = unified_diff("f", "".join(old), "".join(new)).splitlines(keepends=True)[3:]
    assert [line[1:] for line in body if line[0] == "-"] == old[1::2]
    assert [line[1:] for line in body if line[0] != "-"] == new
