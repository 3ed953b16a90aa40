"""What a Python file says, read from its syntax tree: what it imports, and the files it names."""

import ast
import posixpath
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import TypeGuard

from fmlbench.digests import digest

# These tell how the code was written down, or are absent from some versions of Python.
_NOT_MEANING = {"kind", "type_comment", "type_ignores"}
_IMPORTERS = {"import_module", "__import__"}
_PATH_MAKERS = {"Path", "join", "joinpath", "with_name", "listdir", "glob", "FileSystemLoader"}
_WRITING_METHODS = {"write_text", "write_bytes", "touch", "unlink"}
_WRITING_FUNCTIONS = {"FileHandler", "savefig", "to_csv", "to_json", "to_parquet", "to_pickle"}
_WRITING_MODE = re.compile(r"[wax][bt+]*|r[bt]?\+[bt]?")
_DEEPEST = 8  # of the names and joins in one path

# The parts of a path, of which None is one that only running the code would tell.
_Parts = list[str | None]


class Module:
    """A parsed Python file. One that does not parse is an empty module, known by its bytes."""

    def __init__(self, file: Path) -> None:
        self._source = file.read_bytes()
        try:
            with warnings.catch_warnings(action="ignore"):
                self._tree: ast.Module | None = ast.parse(self._source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self._tree = None
        self._nodes = list(ast.walk(self._tree)) if self._tree else []

    def meaning(self) -> str:
        """Return a digest that comments, layout and the version of Python leave as it is."""
        if self._tree is None:
            return digest(self._source.hex())
        return digest([[type(node).__name__, *_fields(node)] for node in self._nodes])

    def imports(self) -> Iterator[tuple[int, str]]:
        """Yield each dotted name that may be imported, after its number of leading dots."""
        for node in self._nodes:
            if isinstance(node, ast.Import):
                yield from ((0, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    yield node.level, ".".join(filter(None, [node.module, alias.name]))

    def imports_by_name(self) -> bool:
        """Tell whether it imports modules whose names are only known when it runs."""
        return any(_called(node) in _IMPORTERS for node in self._nodes)

    def texts(self) -> set[str]:
        """Return its string literals."""
        return {text for node in self._nodes if (text := _text(node))}

    def paths(self) -> set[str]:
        """Return the paths that it builds from literals, each up to its first unknown part."""
        starts = {node.left for node in self._nodes if isinstance(node, ast.BinOp)}
        # A constant such as a folder counts where it is used, with what is joined to it there.
        starts |= {value for name, value in self._constants.items() if name in self._extended}
        builders = (node for node in self._nodes if _builds_a_path(node) and node not in starts)
        return {self._known_path(node) for node in builders} - {""}

    def written(self) -> set[str]:
        """Return the paths that it plainly writes to, each up to its first unknown part."""
        targets = (_written_by(node) for node in self._nodes if isinstance(node, ast.Call))
        return {self._known_path(target) for target in targets if target} - {""}

    @cached_property
    def _constants(self) -> dict[str, ast.expr]:
        """The value of each name that is assigned only once in the file."""
        values = defaultdict(list)
        for node in self._nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    values[_variable(target)].append(node.value)
        return {name: found[0] for name, found in values.items() if name and len(found) == 1}

    @cached_property
    def _extended(self) -> set[str | None]:
        """The names to which `/` joins more."""
        return {_variable(node.left) for node in self._nodes if _is_slash(node)}

    def _known_path(self, node: ast.AST) -> str:
        # What comes before the first literal is taken for the agent's own folder.
        parts = dropwhile(lambda part: part is None, self._parts(node, _DEEPEST))
        known = "/".join(part for part in takewhile(lambda part: part is not None, parts) if part)
        return posixpath.normpath(known).strip("/") if known else ""

    def _parts(self, node: ast.AST, depth: int) -> _Parts:
        operands: Sequence[ast.AST]
        if (text := _text(node)) is not None:
            return [text]
        if isinstance(node, ast.JoinedStr):
            whole = "".join(_text(value) or "\0" for value in node.values)
            return [None if "\0" in part else part for part in whole.split("/")]
        if (name := _variable(node)) in self._constants:
            operands = [self._constants[name]]
        elif _is_slash(node):
            operands = [node.left, node.right]
        elif isinstance(node, ast.Call) and _builds_a_path(node):
            operands = node.args[:1] if _called(node) == "open" else node.args
        else:
            return [None]
        return [part for each in operands if depth for part in self._parts(each, depth - 1)]


def _fields(node: ast.AST) -> Iterator[list[object]]:
    """Describe a node without its children, of which `ast.walk` gives each in its turn."""

    def plain(value: object) -> object:
        if isinstance(value, list):
            return [plain(item) for item in value]
        return "node" if isinstance(value, ast.AST) else ascii(value)

    for name, value in ast.iter_fields(node):
        if name not in _NOT_MEANING and value is not None and value != []:
            yield [name, plain(value)]


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _called(node: ast.AST) -> str | None:
    """Return the last name of the function that a call calls."""
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "attr", None) or getattr(node.func, "id", None)


def _is_slash(node: ast.AST) -> TypeGuard[ast.BinOp]:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)


def _builds_a_path(node: ast.AST) -> bool:
    return _is_slash(node) or _called(node) in {*_PATH_MAKERS, "open"}


def _variable(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return f"{node.value.id}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _written_by(call: ast.Call) -> ast.expr | None:
    """Return the expression for the path that this call writes to, if it is such a call."""
    name, first = _called(call), next(iter(call.args), None)
    owner = call.func.value if isinstance(call.func, ast.Attribute) else None
    if name == "open":
        given = [*call.args, *(each.value for each in call.keywords if each.arg == "mode")]
        mode = next((each for each in given if _WRITING_MODE.fullmatch(_text(each) or "")), None)
        if mode is None:
            return None
        return owner if first in (mode, None) else first
    if name in _WRITING_METHODS:
        return owner
    return first if name in _WRITING_FUNCTIONS else None
