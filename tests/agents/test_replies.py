"""Any reply gives the files that it meant, or changes nothing."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmlbench.agents.proposer import BadEdit, apply_reply
from fmlbench.agents.proposer.replies import read_plan, read_requests

FILES = {"a.py": "lr = 0.1\ndef f():\n    return g(k=5, kk=50)\n", "pkg/b.py": "x = 1\n"}
NEW_B = {"pkg/b.py": "x = 2\n"}


def block(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def patch(body):
    return f"*** Begin Patch\n{body}\n*** End Patch\n"


X = block("x = 1", "x = 2")
HUNK = "@@\n-x = 1\n+x = 2"
DIFF = "--- a/pkg/b.py\n+++ b/pkg/b.py\n@@ -7,3 +7,9 @@\n-x = 1\n+x = 2\n"
DRAFT = "a.py\n" + block("lr = 0.1", "lr = 9")


@pytest.mark.parametrize(
    "reply",
    [
        *(
            f"My plan.\n\n{label}\n```python\nx = 2\n```\nThat is all."
            for label in ("pkg/b.py", "**pkg/b.py**", "### `pkg/b.py`", "**File:** ./pkg/b.py:")
        ),
        "pkg/b.py\r\n\r\n~~~\r\nx = 2\r\n~~~",
        "1. pkg/b.py\n   ```\n   x = 2\n   ```",
        "<think>\na.py\n```\nwrong\n```\n</think>\npkg/b.py\n```\nx = 2\n```",
        f"pkg/b.py\n{X}",
        f"pkg/b.py\n```python\n{X}```",
        f"```\npkg/b.py\n{X}```",
        f"In b.py, I would do this:\n{X}",
        X,
        f"pkg/b.py\n{block('x = 1  ', 'x = 3')}{block('x = 3', 'x = 2')}",
        *(
            f"{above}\n```python\nx = 2\n```"
            for above in ("b.py", "`pkg/b.py` (rewritten):", "I raise x. Here is pkg/b.py:", "So:")
        ),
        *(
            f"```python\n{first}\nx = 2\n```"
            for first in ("pkg/b.py", "# b.py", "# File: pkg/b.py")
        ),
        *(
            f"```{info}\nx = 2\n```"
            for info in ("pkg/b.py", "python pkg/b.py", "py:b.py", 'python title="pkg/b.py"')
        ),
        f"```python pkg/b.py\n{X}```",
        f"```python\n# pkg/b.py\n{X}```",
        f"The loss of a.py becomes:\n```\nL = CE + λ · gap\n```\npkg/b.py\n{X}",
        f"```\nloss = ce + 0.1 * gap\n```\n```math\nlr = 2\n```\n{X}",
        f"{X}Then run `a.py`:\n```bash\npython a.py\n```\n```\npython a.py --fast\n```",
        f"This line stays:\n```python\nlr = 0.1\n```\n{X}",
        block("    x = 1", "    x = 2"),
        block("\nx = 1\n", "\nx = 2\n"),
        f"{DIFF}\n- This raises x.\n- That is all.",
        f"```diff\ndiff --git a/pkg/b.py b/pkg/b.py\nindex 1a..2b 100644\n{DIFF}```",
        f"pkg/b.py\n```python\n{HUNK}\n```",
        "pkg/b.py\n```diff\n-x = 1\n+x = 2\n```",
        patch(f"*** Update File: b.py\n{HUNK}\n*** End of File"),
        "```sh\napply_patch <<'EOF'\n" + patch(f"*** Update File: pkg/b.py\n{HUNK}") + "EOF\n```",
        f"<think>They wrote <think>no</think> once.\n{DRAFT}</think>{X}",
        f"<think>I end with </think> later.\n{DRAFT}</think>\n{X}",
        f"<think>I began with <think>.\n{DRAFT}</think>\n{X}",
        f"Not `</think>` yet.\n{DRAFT}</think>\n{X}",
        f"A plan.\n<thinking>\n{DRAFT}</thinking>\n{X}",
        f"{X}[THINK]{DRAFT}[/THINK]",
        f"<scratchpad>\n{DRAFT}</scratchpad>\n{X}",
        f"◁think▷\n{DRAFT}◁/think▷\n{X}",
        f"<|channel|>analysis<|message|>\n{DRAFT}<|end|><|channel|>final<|message|>So:\n{X}",
        f"We add a penalty as in focal.py:\n```\nL = (1 - p) * CE\n```\npkg/b.py\n{X}",
        f"<|channel>thought\n{DRAFT}<channel|>{X}",
        f"Thinking...\n{DRAFT}...done thinking.\n{X}",
        f"Here is the `<<<<<<< SEARCH` block:\n{X}",
        f"If this fails, I undo it.\n{block('x = 1', 'x = 3')}{block('x = 3', 'x = 2')}",
        f"{X}```bash\npython a.py | tee run.log\n```",
        f"{X}Alternatively we could lower the rate, but that is for later.",
    ],
)
def test_the_forms_that_models_write(reply):
    assert apply_reply(reply, FILES) == NEW_B


def test_several_files_at_once_and_part_of_a_line():
    reply = f"Plan.\n\na.py\n{block('k=5', 'k=7')}\nnew.py\n```\ny = 1\n```\npkg/b.py\n{X}"
    changed = {"a.py": FILES["a.py"].replace("(k=5", "(k=7"), "new.py": "y = 1\n"}
    assert apply_reply(reply, FILES) == changed | NEW_B
    assert read_plan(reply) == "Plan."


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ("I would lower the rate.", "no edit"),
        (f"pkg/b.py\n{X}{block('nowhere', 'y')}", "0 matches"),
        (f"a.py\n{X}", "0 matches in a.py"),
        (f"a.py\n{block('lr = 0.', 'lr = 1.')}", "0 matches"),
        (f"a.py\n{block('return g(k=5, kk=50)', '    y = 1' + chr(10) + 'return y')}", "0 matches"),
        (f"c.py\n{X}", "not an editable file"),
        (f"a.py\n{block('', 'y')}", "is empty"),
        ("pkg/b.py\n```\nx = 1\n```", "changes nothing"),
        ("pkg/b.py\n```\nx = 2\n", "not closed"),
        (f"pkg/b.py\n{X}Then this:\n```\nlr = 2\n```", "no path"),
        (f"pkg/b.py\n{X}a.py\n{block('lr = 0.1', 'lr = 2')[1:]}", "misspelt"),
        (f"pkg/b.py\n{X[:-16]}", "lacks its"),
        (f"pkg/b.py\n{block('x = 1', '=======')}", "2 ======= lines"),
        ("a.py\n```\nlr = 0.2\n# ... rest of the code unchanged\n```", "leave nothing out"),
        ("a.py\n```\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-lr = 7\n+lr = 2\n```", "0 matches"),
        ("a.py\n```diff\n@@ -1,0 +2 @@\n+z = 2\n```", "is empty"),
        ("```diff\n--- a/a.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-lr = 0.1\n```", "cannot delete"),
        (patch("*** Delete File: a.py"), "cannot delete"),
        (patch("*** Update File: a.py\n*** Move to: c.py\n@@\n-lr = 0.1\n+lr = 2"), "or rename"),
        (patch(f"*** Update File: pkg/b.py\n{HUNK}")[:-14], "lacks its"),
        (f"{DIFF}\nAnd then:\n+y = 1", "0 matches"),
        ("In `a.py`, raise the rate:\n```python\nlr = 0.2\n```", "would replace all"),
        ("a.py (the changed part)\n```python\nlr = 0.2\nz = 1\n```", "would replace all"),
        ("a.py\n```python\n    return g(k=7)\n```", "would replace all"),
        ("Both a.py and b.py need this:\n```python\nx = 2\n```", "no path"),
        ("It is like scipy's `optimize.py`:\n```python\nz = 2\n```", "no path"),
        ("a.py\n```python\n# pkg/b.py\nx = 2\n```", "as both"),
        ("a.py\n```bash\npython a.py\n```", "marked as bash"),
        (f"{X}```bash\nsed -i s/0.1/2/ a.py\n```", "no path"),
        (f"{X}Also:\n```python\nseed(3)\n```", "no path"),
        (f"In train.py:\n{X}", "not an editable file"),
        (f"<think>\npkg/b.py\n{X}", "no edit"),
        ('a.py\n```\n"""\n```python\nf()\n```\n"""\n```', "longer fence"),
        ("a.py\n```\nlr = 1\n```\na.py\n```\nlr = 2\n```", "more than once"),
        (block("x = 1", "x = 1\nx *= 2") * 2, "more than once"),
        (f"{DRAFT}Wait, that is too high. Instead:\n{X}", "send only one"),
        (f"## Thinking\n{DRAFT}## Answer\n{X}", "send only one"),
        (f"{DRAFT}On second thought, no.\n{X}", "send only one"),
        (f"{X}If this does not help, I would try:\n{DRAFT}", "send only one"),
        (f"{X}Optionally:\n{DRAFT}", "send only one"),
        (f"I weighed this, and will not apply it:\n{DRAFT}Mine:\n{X}", "send only one"),
        (f"{X}Ignore the above, since I must read more.", "send only one"),
        (f"```thinking\n{DRAFT}```\n{X}", "reasoning in a code fence"),
        (f"{X}```bash\necho 'lr: 1' > a.yaml\n```", "no path"),
        (f"{X}```bash\nperl -pi -e s/0.1/2/ a.py\n```", "no path"),
        (f"{X}And add:\n```\nDECAY = 0.1\n```", "no path"),
        ("Add this at the end.\n\npkg/b.py\n```\ny = 2\n```", "would replace all"),
        (block("return g(k=5, kk=50)", "y = 1\n    return y"), "not indented as the file"),
        (f"Option A:\n{DRAFT}**Option B:**\n{X}", "send only one"),
        ("pkg/b.py\n```python\n-x = 1\n+x = 2\n```", "not Python"),
        ("pkg/b.py\n```python\n1: import os\n2: x = 2\n```", "not Python"),
        (block("x = 1", "```python\nx = 2\n```"), "not Python"),
        ("```python\n# pkg/b.py\nx = 2\n\n# a.py\nlr = 2\n```", "holds both"),
        ("a.py (new function)\n```python\ndef h():\n    return 1\n```", "would replace all"),
        ("Replace the function with the new code for a.py:\n```\ndef f():\n  g()\n```", "all its"),
    ],
)
def test_what_is_in_doubt_is_refused_with_the_reason(reply, told):
    with pytest.raises(BadEdit, match=told):
        apply_reply(reply, FILES)


@pytest.mark.parametrize(
    "reply",
    [
        "pkg/c.py (new file)\n```\ny = 1\n```",
        "Create `pkg/c.py` with:\n```\ny = 1\n```",
        "--- /dev/null\n+++ b/pkg/c.py\n@@ -0,0 +1 @@\n+y = 1",
        patch("*** Add File: pkg/c.py\n+y = 1"),
    ],
)
def test_the_forms_of_a_new_file(reply):
    assert apply_reply(reply, FILES) == {"pkg/c.py": "y = 1\n"}


def test_a_bare_name_is_not_taken_for_a_file_that_it_may_not_mean():
    reply = "b.py\n```\nx = 2\n```"
    assert list(apply_reply(reply, FILES, protected=["b.py"])) == ["b.py"]
    assert list(apply_reply(reply, FILES | {"other/b.py": "x = 1\n"})) == ["b.py"]
    assert list(apply_reply(reply.replace("\n", " (new file)\n", 1), FILES)) == ["b.py"]


def test_a_hunks_number_or_heading_tells_two_matches_apart():
    files = {"a.py": "def f():\n    go()\ndef g():\n    go()\n"}
    meant = {"a.py": "def f():\n    go()\ndef g():\n    stop()\n"}
    change = "\n-    go()\n+    stop()"
    assert apply_reply(f"@@ -4 +4 @@{change}", files) == meant
    assert apply_reply(patch(f"*** Update File: a.py\n@@ def g():{change}"), files) == meant
    with pytest.raises(BadEdit, match="2 matches"):
        apply_reply(f"@@ -3 +3 @@{change}", files)


@pytest.mark.parametrize("line", ["READ pkg", "1. READ `pkg` (for the base)", "READ pkg:10-50"])
def test_the_forms_of_a_request_to_read(line):
    assert read_requests(f"I must see more.\n{line}\nREAD the paper first") == ["pkg"]


def test_a_reasoning_tag_in_the_code_is_code():
    code = 'x = text.split("</think>")  # after </think> comes the answer\n'
    assert apply_reply(f"<think>Hm.</think>\npkg/b.py\n```\n{code}```", FILES) == {"pkg/b.py": code}


MODULE = """\
import math

RATE = 0.1


class Model:
    def __init__(self):
        self.scale = math.pi
        self.layers = [1, 2]

    def fit(self, x):
        x = x * self.scale
        x = x + RATE
        return x
"""
INIT = "        self.scale = math.pi\n        self.layers = [1, 2]\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(
            (INIT, f"        {body}\n")
            for body in ("# (unchanged)", "# same as before", "...", "pass", '"""Wie oben."""')
        ),
        (INIT, "        raise NotImplementedError\n"),
        ("        x = x * self.scale\n        x = x + RATE\n", "        # 前と同じ\n"),
        ("[1, 2]", "[...]"),
        *(
            (
                "x = x * self.scale\n        x = x + RATE",
                f"# {remark}\n        a = 1\n        b = 2",
            )
            for remark in ("... the old steps", "[existing code]", "(wie oben)")
        ),
        (MODULE[MODULE.index("    def fit") :], "    # ---- keep fit, do not remove it ----\n"),
        (f"    def __init__(self):\n{INIT}", ""),
        ("import math\n\nRATE = 0.1", "# the imports\nRATE = 0.2"),
    ],
)
def test_code_that_vanished_is_missed_whatever_stands_for_it(old, new):
    with pytest.raises(BadEdit, match=r"in place of code|has vanished|no longer defines"):
        apply_reply(f"a.py\n```\n{MODULE.replace(old, new)}```", {"a.py": MODULE})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("        x = x + RATE\n", ""),
        ("        x = x + RATE\n", "        # x = x + RATE\n"),
        ("        x = x + RATE\n", "        # The shift is removed.\n"),
        (
            "        x = x + RATE\n",
            "        # The rest of the batch is as before.\n        x += 1\n",
        ),
        ("        return x\n", "        # unchanged\n        return x[..., 0]\n"),
        (
            "        x = x * self.scale\n        x = x + RATE\n",
            "        # Plain.\n        x *= 2\n",
        ),
    ],
)
def test_a_deletion_or_a_comment_that_was_meant_is_applied(old, new):
    meant = {"a.py": MODULE.replace(old, new)}
    assert apply_reply(f"a.py\n```\n{meant['a.py']}```", {"a.py": MODULE}) == meant


def test_a_rewrite_may_not_lose_what_another_file_imports():
    files = {"a.py": MODULE, "b.py": "from a import Model\n"}
    reply = "a.py\n```\nimport math\nRATE = math.e\n```"
    with pytest.raises(BadEdit, match="no longer defines Model"):
        apply_reply(reply, files)
    assert list(apply_reply(reply + "\nb.py\n```\nfrom a import RATE\n```", files)) == [*files]


@pytest.mark.parametrize(
    ("lost_from", "caller"),
    [
        ("    def fit", "from a import Model\nModel().fit(1)\n"),
        ("class Model", "import a\na.Model()\n"),
    ],
)
def test_a_rewrite_may_not_lose_what_protected_code_calls(lost_from, caller):
    reply = f"a.py\n```\n{MODULE.partition(lost_from)[0].replace('0.1', '0.2')}```"
    assert list(apply_reply(reply, {"a.py": MODULE})) == ["a.py"]
    with pytest.raises(BadEdit, match="no longer defines"):
        apply_reply(reply, {"a.py": MODULE}, callers={"run.py": caller})


@pytest.mark.parametrize(
    ("path", "old", "excerpt"),
    [("a.py", MODULE, "RATE = 0.2"), ("a.yaml", "lr: 1\nepochs: 5\nbatch: 8\n", "lr: 2")],
)
def test_one_setting_is_not_taken_for_all_of_a_short_file(path, old, excerpt):
    with pytest.raises(BadEdit, match="would replace all"):
        apply_reply(f"{path}\n```\n{excerpt}\n```", {path: old})


def test_an_ambiguous_edit_is_refused_with_the_number_of_matches():
    with pytest.raises(BadEdit, match="2 matches"):
        apply_reply("a.py\n" + block("lr = 0.1", "lr = 1"), {"a.py": "lr = 0.1\nx\nlr = 0.1\n"})


@pytest.mark.parametrize("excerpt", ["def f3():\n    return 9", "    return 9", "rate: 0.1", ""])
def test_an_excerpt_is_not_taken_for_the_whole_file(excerpt):
    files = {"a.py": "import os\n" + "".join(f"def f{n}():\n    return {n}\n" for n in range(10))}
    with pytest.raises(BadEdit, match="all its 21 lines"):
        apply_reply(f"a.py\n```\n{excerpt}\n```", files)
    rewrite = f"from os import path\n{excerpt}\n"
    assert apply_reply(f"a.py\n```\n{rewrite}```", files) == {"a.py": rewrite}


def test_a_file_that_was_not_shown_in_full_cannot_be_rewritten():
    with pytest.raises(BadEdit, match="not shown in full"):
        apply_reply("pkg/b.py\n```\nx = 2\n```", FILES, unseen={"pkg/b.py"})


@pytest.mark.parametrize("reply", [f"a.py\n{X}", "a.py\n```\né\x0c\n\ty  \nx = 2\nz\n```"])
def test_every_other_byte_stays(reply):
    old = "\ufeffé\x0c\r\n\ty  \nx = 1\r\nz"
    assert apply_reply(reply, {"a.py": old}) == {"a.py": old.replace("1", "2")}


def test_quoted_lines_keep_the_trailing_spaces_that_the_model_dropped():
    reply = "a.py\n" + block("y\nx = 1", "y\nx = 2")
    assert apply_reply(reply, {"a.py": "y  \nx = 1\n"}) == {"a.py": "y  \nx = 2\n"}


PLAIN = ["x = 1", "x = 10", "    x = 1", "", "y = 'é'", "\tz\x0c\u2028", "def f():", "a.py"]
AWKWARD = ["```", "```python", "    ```", "~~~", "=======", "<<<<<<< SEARCH", ">>>>>>> REPLACE"]
AWKWARD += ["..."]


@st.composite
def edits(draw, vocabulary):
    """Files, a reply that edits them, and the files that its writer had in mind."""
    some_lines = st.lists(st.sampled_from(vocabulary), min_size=1, max_size=6)
    files, meant, parts = {}, {}, ["A plan.\n"]
    for number, path in enumerate(["a.py", "pkg/b.py"]):
        old, new = [*draw(some_lines), f"end{number}"], draw(some_lines)
        start = draw(st.integers(0, len(old) - 1))
        bom, end = (
            draw(st.sampled_from(["", "\ufeff"])),
            draw(st.sampled_from(["\n", "\r\n", "\r"])),
        )
        last = draw(st.sampled_from(["", end]))
        label = draw(st.sampled_from(["{}", "**{}**", "## `{}`", "File: {}"])).format(path)
        fence = "````" if any(line.startswith("```") for line in old + new) else "```"
        if draw(st.booleans()):
            lines = new
            parts.append("\n".join([label, f"{fence}python", *new, fence, ""]))
        else:
            stop = len(old) if vocabulary is PLAIN else draw(st.integers(start + 1, len(old)))
            lines = [*old[:start], *new, *old[stop:]]
            text = block("\n".join(old[start:stop]), "\n".join(new))
            parts.append(f"{label}\n" + draw(st.sampled_from([text, f"{fence}\n{text}{fence}\n"])))
        files[path], meant[path] = (bom + end.join(each) + last for each in (old, lines))
    return files, parts, meant


@settings(max_examples=200)
@given(edits(PLAIN))
def test_a_well_formed_reply_gives_the_files_that_it_meant(case):
    files, parts, meant = case
    assert files | apply_reply("\n".join(parts), files) == meant


def applied(reply, files):
    """The files that the reply changes, which are none if it is refused."""
    try:
        return apply_reply(reply, files)
    except BadEdit:
        return {}


@settings(max_examples=400)
@given(edits(PLAIN + AWKWARD))
def test_an_awkward_reply_gives_those_files_or_nothing(cases, case):
    files, parts, meant = case
    changed = applied("\n".join(parts), files)
    awkward = any(line in AWKWARD for text in meant.values() for line in text.splitlines())
    cases(awkward_and_applied=awkward and changed, refused=not changed)
    if changed:
        assert files | changed == meant


@settings(max_examples=200)
@given(edits(PLAIN), st.data())
def test_a_damaged_reply_gives_those_files_or_nothing(case, data):
    """One fence or marker is dropped, or loses its first character."""
    files, parts, meant = case
    lines = "\n".join(parts).split("\n")
    frame = [at for at, line in enumerate(lines) if line.startswith(("```", "<<<", "===", ">>>"))]
    at = data.draw(st.sampled_from(frame))
    lines[at : at + 1] = data.draw(st.sampled_from([[], [lines[at][1:]]]))
    assert files | applied("\n".join(lines), files) in (meant, files)


@st.composite
def noisy_replies(draw):
    """Random lines, among which stand up to two edits. Lines alone almost never make an edit."""
    noise = st.sampled_from([*PLAIN, *AWKWARD, "lr = 0.1"]) | st.text(max_size=8)
    lines = draw(st.lists(noise, max_size=draw(st.sampled_from([3, 14]))))
    whole = [f"{path}\n```\nz = 3\n```" for path in (*FILES, "new.py")]
    blocks = [X, f"pkg/b.py\n{X}", block("lr = 0.1", "lr = 2"), block("k=5", "k=7")]
    for edit in draw(st.lists(st.sampled_from(whole + blocks), max_size=2)):
        lines.insert(draw(st.integers(0, len(lines))), edit)
    return "\n".join(lines)


@settings(max_examples=300)
@given(noisy_replies())
def test_noise_is_refused_or_touches_only_files_that_it_quotes(cases, reply):
    files = dict(FILES)
    read_plan(reply)
    changed = applied(reply, files)
    cases(applied=changed, refused=not changed)
    assert files == FILES
    quotes = reply.split("\n")
    for path, text in changed.items():
        assert text != FILES.get(path)
        if path not in reply:
            assert any(
                above == "<<<<<<< SEARCH" and line and line in FILES[path]
                for above, line in pairwise(quotes)
            )
