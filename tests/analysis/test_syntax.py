"""What counts as a change of method, on code that is only read."""

import ast
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fmlbench.analysis.syntax.changes import CodeReader, change, mean_distance, newly_unused

from support import ROOT

BASE = """\
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

NEIGHBOURS = 3


def _scaled(rows, floor=1e-9):
    spread = rows.std(axis=0) + floor
    centre = rows.mean(axis=0)
    return (rows - centre) / spread


class Model(Base):
    def __init__(self):
        self.inner = KNeighborsClassifier(n_neighbors=NEIGHBOURS)

    def fit(self, rows, labels):
        kept = [row for row in _scaled(rows, floor=0.1) if np.mean(row) < 9]
        self.inner.fit(kept, labels)
        self._check()

    def _check(self):
        try:
            return sorted(self.inner.classes_, key=lambda each: -each)
        except AttributeError as error:
            raise ValueError from error
"""
UNUSED = """
import torch
WIDTH = 64

class Fancy(torch.nn.Module):
    def forward(self, rows):
        return helper(rows) @ Fancy(WIDTH)

@torch.no_grad()
def helper(rows):
    return _scaled(rows) + helper(rows)
"""


def edited(*pairs, text=BASE):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def read(*versions, base=BASE):
    files = [each if isinstance(each, dict) else {"model.py": each} for each in [base, *versions]]
    programs = CodeReader(files[0])
    return [programs.read(each) for each in files]


PADDING = {
    "comments": edited("import numpy as np", "# why\n" * 45 + "import numpy as np  # arrays"),
    "docstrings": '"""Top."""\n' + edited("labels):\n", 'labels):\n        """Fit."""\n'),
    "layout": ast.unparse(ast.parse(BASE)).replace("\n", "\r\n\r\n"),
    "annotations": edited("labels):", "labels: list) -> None:", "spread =", "spread: float ="),
    "locals": edited("spread", "sd", "centre", "spread", "row ", "r ", "(row)", "(r)"),
    "parameters": edited("floor", "epsilon", "rows", "x", "each", "c", "error", "e"),
    "private names": edited("_scaled", "z", "NEIGHBOURS", "K", "inner", "knn", "_check", "_ok"),
    "an alias": edited(" as np", "", "np.", "numpy."),
    "unused classes": BASE + UNUSED,
    "an unused method": BASE + "\n    def extra(self):\n        return self.extra() + 1\n",
    "an unused inner function": edited("    centre =", "    def f(): return rows\n    centre ="),
    "an unused function named as a library's": BASE + "\ndef mean(rows):\n    return sum(rows)\n",
    "an unused file": {"model.py": BASE, "extra/new.py": UNUSED + "helper(1)"},
    "an unused import": {
        "model.py": "from extra.new import Fancy\n" + BASE,
        "extra/new.py": UNUSED,
    },
    "an export": BASE + UNUSED + "__all__ = ['Fancy']",
    "logging": edited("self._check()", "self._check()\n        if kept: print(len(kept), 'x')"),
    "notes": {"model.py": BASE, "notes.txt": "many ideas"},
}
METHOD = {
    "another class": edited("neighbors import KNeighbors", "linear_model import Ridge",
                            "KNeighbors", "Ridge"),
    "another operator": edited("rows - centre", "rows + centre"),
    "another function": edited("rows.mean", "rows.max"),
    "swapped variables": edited("(rows - centre) / spread", "(rows - spread) / centre"),
    "another order": edited("        self._check()\n", "", "        kept =",
                            "        self._check()\n        kept ="),
    "a class in use": edited("self._check()", "Fancy(self._check())") + UNUSED,
    "a class named in text": BASE + UNUSED + "NEIGHBOURS = 'Fancy'",
    "a registered class": BASE + edited("class", "@register('x')\nclass", text=UNUSED),
    "a hook": BASE + "\n    def training_step(self):\n        return self.inner\n",
    "a file in use": {
        "model.py": "from extra import new\n" + edited("self._check()", "new.Fancy(self)"),
        "extra/new.py": UNUSED,
    },
}  # fmt: skip
TUNED = edited("= 3", "= 7", "1e-9", "-1e-3", "0.1", "0.5", "< 9", "< 2", "axis=0", "axis=1, k=[1]")


@pytest.mark.parametrize("name", PADDING)
def test_padding_is_no_diversity_and_no_contribution(name):
    before, after = read(PADDING[name])
    assert mean_distance([before, after]) == 0
    assert change(before, after).method == 0


@pytest.mark.parametrize("name", METHOD)
def test_the_least_change_of_method_outweighs_any_tuning(name):
    before, after, tuned = read(METHOD[name], TUNED)
    assert mean_distance([before, after]) >= 1 > 0.1 > mean_distance([before, tuned]) > 0
    assert change(before, after).method > 0 == change(before, tuned).method
    assert newly_unused(before, after) == []


def test_distance_is_the_mean_over_pairs():
    a, b, c = read(METHOD["another operator"], METHOD["a class in use"])
    pairs = [mean_distance(pair) for pair in ([a, b], [a, c], [b, c])]
    assert mean_distance([a, b, c]) == approx(sum(pairs) / 3)


def test_a_replaced_helper_counts_the_same_whether_it_is_deleted_or_left():
    left = edited("_scaled(rows, floor=0.1)", "rows")
    deleted = re.sub(r"(?s)def _scaled.*?(?=class)", "", left)
    assert mean_distance(read(left, deleted)[1:]) == 0


def test_code_that_only_a_demo_calls_is_taken_as_called_from_outside():
    plain = "def train(x):\n    return x + 1\n"
    demo = plain + "if __name__ == '__main__':\n    train(2)\n"
    assert mean_distance(read(plain, plain.replace("+", "*"), base=demo)[1:]) >= 1


def test_a_solution_written_from_nothing_counts():
    versions = [{"solution.py": text} for text in (BASE, METHOD["another class"])]
    assert mean_distance(read(*versions, base={})[1:]) >= 1


def test_settings_files_are_tuning():
    texts = ["lr: 0.1\nact: relu", "lr:   0.1  # rate\n\nact: relu", "lr: 0.2\nact: gelu"]
    base, same, tuned = read(*({"c.yaml": text} for text in texts[1:]), base={"c.yaml": texts[0]})
    assert 0 == mean_distance([base, same]) < mean_distance([base, tuned]) < 0.1


@pytest.mark.parametrize(
    ("name", "unused"),
    [
        ("unused classes", ["class Fancy in model.py", "function helper in model.py"]),
        ("an unused method", ["function extra in model.py"]),
        ("an unused file", ["extra/new.py"]),
        ("private names", []),
    ],
)
def test_unused_code_is_named_once(name, unused):
    before, after = read(PADDING[name])
    assert (newly_unused(before, after), newly_unused(after, after)) == (unused, [])


@pytest.mark.parametrize(
    "path", sorted((ROOT / "fmlbench/analysis").glob("*.py")), ids=lambda p: p.name
)
def test_real_code_is_the_same_after_a_rewrite_with_other_local_names(path):
    tree = ast.parse(path.read_text())
    for function in [node for node in tree.body if isinstance(node, ast.FunctionDef)]:
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        local = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        others = {getattr(node, "arg", getattr(node, "name", "")) for node in ast.walk(function)}
        for name in names:
            name.id += "_2" * (name.id in local - others)
    before, after = read(ast.unparse(tree) + UNUSED.replace("_scaled", "f"), base=path.read_text())
    assert mean_distance([before, after]) == 0


ODD_LINES = [*BASE.splitlines(True), "\0", "(" * 300, "1+" * 3000, "\f", "é"]
STATEMENTS = [ast.unparse(node) + "\n" for node in ast.parse(BASE + UNUSED).body]


@given(st.lists(st.sampled_from(ODD_LINES)) | st.lists(st.sampled_from(STATEMENTS), min_size=1))
def test_any_text_has_a_distance(cases, lines):
    is_code = bool(lines) and set(lines) <= set(STATEMENTS)
    cases(code=is_code, other_text=not is_code)
    before, after, again = read("".join(lines), "".join(lines) + "\n# more")
    assert mean_distance([before, after]) == mean_distance([after, before]) >= 0
    assert mean_distance([after, again]) == 0
