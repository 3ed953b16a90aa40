"""A property over every form of reply: it gives the files that it meant, or changes nothing."""

import difflib
import textwrap

from hypothesis import given, settings
from hypothesis import strategies as st

from fmlbench.agents.proposer import BadEdit, apply_reply

PATHS = ["method/model.py", "method/loss.py"]
# Some repeat, so that a quoted line may have several matches.
STATEMENTS = ["x = x + 1", "x = x * 2", "x = abs(x)", "x -= RATE", "print(x)", "x = x[..., 0]"]
ASIDES = ["", "```\nL = CE + λ·gap\n```\n", "Run it:\n```bash\npython train.py\n```\n"]
DRAFT = "method/model.py\n<<<<<<< SEARCH\nRATE = 0.1\n=======\nRATE = 99\n>>>>>>> REPLACE\n"
THOUGHTS = ["", f"<think>\n{DRAFT}</think>\n", f"<think><think>a</think>\n{DRAFT}</think>"]
THOUGHTS += [f"{DRAFT}</think>\n"]


def module(name, bodies):
    lines = ["import math", "", "RATE = 0.1"]
    for number, body in enumerate(bodies):
        lines += ["", "", f"def {name}_{number}(x):", *(f"    {line}" for line in body)]
    return lines


def text(lines):
    return "".join(f"{line}\n" for line in lines)


def hunks(old, new, context):
    return list(difflib.unified_diff(old, new, n=context, lineterm=""))[2:]


def search_block(old, new, context, shift):
    changes = [
        op for op in difflib.SequenceMatcher(None, old, new).get_opcodes() if op[0] != "equal"
    ]
    start = max(0, changes[0][1] - context)
    sides = text(old[start : changes[-1][2] + context]), text(new[start : changes[-1][4] + context])
    search, replace = (textwrap.indent(side, shift) for side in sides)
    return f"<<<<<<< SEARCH\n{search}=======\n{replace}>>>>>>> REPLACE\n"


def forms(path, old, new, context):
    """Each way to write the edit, by its kind."""
    name, code = path.rpartition("/")[2], text(new)
    diff = f"--- a/{path}\n+++ b/{path}\n{text(hunks(old, new, context))}"
    bare = text("@@" if line.startswith("@@") else line for line in hunks(old, new, context))
    labels = [path, name, f"**{path}** (rewritten)", f"Here is the new `{path}`:"]
    return {
        "whole": [
            *(f"{label}\n```python\n{code}```\n" for label in labels),
            *(f"```python\n{first}\n{code}```\n" for first in (path, f"# {path}")),
            f"```python {path}\n{code}```\n",
        ],
        "search": [f"{path}\n{search_block(old, new, context, shift)}" for shift in ("", "  ")],
        "diff": [diff, f"```diff\n{diff}```\n", f"{name}\n```\n{bare}```\n"],
        "patch": [f"*** Begin Patch\n*** Update File: {path}\n{bare}*** End Patch\n"],
    }


@st.composite
def replies(draw, eliding=False):
    """Files, a reply that edits them, the files that it means, and the kinds of its parts."""
    statements = st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=3)
    files, meant, kinds = {}, {}, set()
    reply = draw(st.sampled_from(THOUGHTS)) + "My plan.\n\n" + draw(st.sampled_from(ASIDES))
    for path in PATHS:
        name = path.removeprefix("method/").removesuffix(".py")
        bodies = [[*draw(statements), "return x"] for _ in range(3)]
        old = module(name, bodies)
        bodies[0].insert(draw(st.integers(0, len(bodies[0]) - 1)), "x = math.sqrt(x)")
        new = written = module(name, bodies)
        kind = draw(st.sampled_from(["whole", "search", "diff", "patch"]))
        if eliding and path == PATHS[-1]:
            remark = st.text("abcxyz 同ü()", min_size=1, max_size=12).map("# {}".format)
            stand_in = draw(remark | st.sampled_from(["...", "pass  # ok", "…", '"""Kept."""']))
            kept = draw(st.sampled_from([[], ["return x"]])) if '"' not in stand_in else []
            bodies[draw(st.integers(1, 2))] = [stand_in, *kept]
            written = module(name, bodies)
        reply += "\n" + draw(
            st.sampled_from(forms(path, old, written, draw(st.integers(1, 4)))[kind])
        )
        files[path], meant[path] = text(old), text(new)
        kinds.add(kind)
    return files, reply + "\n" + draw(st.sampled_from(ASIDES)), meant, kinds


def outcome(reply, files):
    """Return the files after the reply, and why it was refused, if it was."""
    try:
        return files | apply_reply(reply, files), ""
    except BadEdit as problem:
        return files, str(problem)


@settings(max_examples=200)
@given(replies())
def test_each_form_gives_the_files_that_it_meant_unless_its_place_is_in_doubt(cases, case):
    files, reply, meant, kinds = case
    result, refusal = outcome(reply, files)
    cases(**{kind: kind in kinds and not refusal for kind in ("whole", "search", "diff", "patch")})
    assert result == meant or (result == files and "tell them apart" in refusal)


@settings(max_examples=150)
@given(replies(eliding=True))
def test_a_reply_that_leaves_a_body_out_changes_nothing(cases, case):
    files, reply, _, _ = case
    result, refusal = outcome(reply, files)
    cases(missed="in place of code" in refusal or "vanished" in refusal)
    assert result == files


@settings(max_examples=200)
@given(replies(), st.data())
def test_a_reply_that_lost_a_fence_or_a_marker_gives_those_files_or_nothing(cases, case, data):
    files, reply, meant, _ = case
    lines = reply.split("\n")
    frame = ("```", "<<<", "===", ">>>", "*** ", "--- ", "+++ ", "@@")
    at = data.draw(st.sampled_from([at for at, x in enumerate(lines) if x.startswith(frame)]))
    result, refusal = outcome("\n".join(lines[:at] + lines[at + 1 :]), files)
    cases(applied=not refusal, refused=refusal)
    assert result in (meant, files)
