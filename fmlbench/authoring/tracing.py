"""Finds out whether the stages really run a task's editable files."""

import ast
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from fmlbench.evaluation.scoring import Outcome

Use = Literal["used", "imported", "unused", "unknown"]
Evaluate = Callable[[Mapping[str, str]], Outcome]

_MOST_SPOILED = 5
_SPOILED = "\0 )] this file was spoiled to see whether it is read [(\n"
_PREAMBLE = """\
def _fmlbench_mark(what, done=set()):
    if what not in done:
        done.add(what)
        import io
        io.open({prefix!r} + what, "w").close()
_fmlbench_mark("imported")
"""


def trace_use(files: Mapping[str, str], evaluate: Evaluate, out: Path) -> dict[str, Use]:
    """Evaluate altered copies of the files, to learn how the stages use each.

    Python files are marked, all in one step. Each other file is spoiled in a step of its own.
    """
    prefixes = {path: f"{out}/.fmlbench-{n}-" for n, path in enumerate(files)}
    marked = {path: _marked(path, text, prefixes[path]) for path, text in files.items()}
    traced = {path: text for path, text in marked.items() if text}
    uses: dict[str, Use] = dict.fromkeys(files, "unknown")
    if traced:
        whole = evaluate({**files, **traced}).val.status == "ok"
        for path, text in traced.items():
            imported, called = (Path(prefixes[path] + end).exists() for end in ("imported", "call"))
            if called or (imported and "_fmlbench_mark('call')" not in text):
                uses[path] = "used"
            elif whole:
                uses[path] = "imported" if imported else "unused"
    for path in [path for path in files if path not in traced][:_MOST_SPOILED]:
        survived = evaluate({**files, path: _SPOILED}).val.status == "ok"
        uses[path] = "unused" if survived else "used"
    return uses


def _marked(path: str, text: str, prefix: str) -> str | None:
    """Make Python code leave one file when it is imported, and another when it is called.

    Returns None for what is no Python.
    """
    if not path.endswith(".py"):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError):
        return None
    for function in _plain_functions(module):
        function.body.insert(_after_header(function.body), _statements("_fmlbench_mark('call')")[0])
    start = _after_header(module.body)
    module.body[start:start] = _statements(_PREAMBLE.format(prefix=prefix))
    return ast.unparse(module)


def _plain_functions(scope: ast.Module | ast.ClassDef) -> list[ast.FunctionDef]:
    """List the functions with no decorator, which might compile one and fail on the mark."""
    functions = []
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            functions += _plain_functions(node)
        elif isinstance(node, ast.FunctionDef) and not node.decorator_list:
            functions.append(node)
    return functions


def _after_header(body: list[ast.stmt]) -> int:
    """Return the index of the first statement after any docstring and __future__ imports."""

    def is_header(node: ast.stmt) -> bool:
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return is_text or (isinstance(node, ast.ImportFrom) and node.module == "__future__")

    return next((n for n, node in enumerate(body) if not is_header(node)), len(body))


def _statements(code: str) -> list[ast.stmt]:
    return ast.parse(code).body
