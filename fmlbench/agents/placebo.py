"""The control for luck: the baseline's own method on other random numbers, with no model."""

import ast
from collections.abc import Iterator

from fmlbench.diffs import Files
from fmlbench.errors import InputError
from fmlbench.evaluation.seed_sites import seed_sites
from fmlbench.evaluation.splicing import PythonFile, Splice, python_files, spliced
from fmlbench.lab.lab import Lab

REVISION = 1
USES_MODEL = False
DEFAULTS: dict[str, object] = {}

# It is called as the module loads and in each function, since a task may seed at any time between.
_DISCARD = """
def _discard_random_numbers(place, values, done=set()):
    if place in done:
        return
    done.add(place)
    import random, sys
    kinds = ("Random", "RandomState", "Generator")
    own = [each for each in [*values, *globals().values()] if type(each).__name__ in kinds]
    for generator in [random, sys.modules.get("numpy.random"), *own]:
        if hasattr(generator, "random"):
            for _ in range({count}):
                generator.random()
    if "torch" in sys.modules:
        try:
            sys.modules["torch"].rand({count})
        except RuntimeError:  # inside vmap
            pass
_discard_random_numbers(0, ())
"""


def search(lab: Lab) -> None:
    editable = python_files(lab.baseline.files)
    chosen = [path for path in lab.task.suggested if path in editable] or list(editable)
    if not chosen:
        raise InputError("placebo found no editable Python file to draw random numbers in.")
    while lab.steps_left:
        count = lab.rng.randrange(1, 5000)
        edit = _with_other_numbers({path: lab.baseline.files[path] for path in chosen}, count)
        lab.step(edit, idea=f"throw away {count} random numbers")


def _with_other_numbers(files: Files, count: int) -> dict[str, str]:
    """Throw away `count` numbers of each generator, and add as much to each seed that is passed."""
    shift = f"lambda s: (s + {count}) % 2**32 if s.__class__ is int and s >= 0 else s"
    splices = {path: list(_discarding(file, count)) for path, file in python_files(files).items()}
    for site in seed_sites(files):
        if site.is_argument:
            splices[site.path] += site.passed_through(shift)
    return {path: spliced(files[path], each) for path, each in splices.items()}


def _discarding(file: PythonFile, count: int) -> Iterator[Splice]:
    """Yield the splices that define the helper after the imports, and call it in each function."""
    if not (first := _first_to_act(file.tree.body)):
        return
    decorators = getattr(first, "decorator_list", ())
    top = file.line_start(min(each.lineno for each in [first, *decorators]))
    yield Splice(top, top, _DISCARD.format(count=count))
    for node in ast.walk(file.tree):
        # A decorator may compile its function, and then take only part of Python.
        if not isinstance(node, ast.FunctionDef) or node.decorator_list:
            continue
        statement = _first_to_act(node.body)
        if statement and not getattr(statement, "decorator_list", None):
            start, indent = file.span(statement)[0], file.text_before(statement)
            end = f"\n{indent}" if indent.isspace() else "; "
            call = f"_discard_random_numbers({node.lineno}, locals().values()){end}"
            yield Splice(start, start, call)


def _first_to_act(body: list[ast.stmt]) -> ast.stmt | None:
    """Return the first statement that is neither a docstring nor an import."""
    for statement in body:
        is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if not is_text and not isinstance(statement, ast.Import | ast.ImportFrom):
            return statement
    return None
