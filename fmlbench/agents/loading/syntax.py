"""What a Python file says, read from its syntax tree: what it imports, and the files it names."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from fmlbench.digests import digest

# These tell how the code was written down, or are absent from some versions of Python.
_NOT_MEANING = {"kind", "type_comment", "type_ignores"}
_IMPORTERS = {"import_module", "__import__"}
_PATH_MAKERS = {"Path", "join", "joinpath", "listdir", "glob", "FileSystemLoader", "open"}
_WRITING_METHODS = {"write_text", "write_bytes", "touch", "unlink", "mkdir"}
_WRITING_FUNCTIONS = {
    *("FileHandler", "RotatingFileHandler", "basicConfig", "connect", "makedirs", "remove"),
    *("save", "savez", "savetxt", "savefig", "to_csv", "to_json", "to_parquet", "to_pickle"),
}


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
        """Return the literals that it builds paths from, with those that `/` or a call joins."""
        paths, inner = set(), {node.left for node in self._nodes if isinstance(node, ast.BinOp)}
        for node in self._nodes:
            if node in inner:  # only the start of a longer path
                continue
            if joined := "/".join(_path_parts(node)):
                paths.add(joined)
            elif isinstance(node, ast.JoinedStr) and node.values:  # as in f"prompts/{name}.md"
                paths |= {(_text(part) or "").rpartition("/")[0] for part in node.values}
        return {path.strip("/") for path in paths} - {""}

    def written(self) -> set[str]:
        """Return the literals in the paths that it writes to, as far as its text shows."""
        if self._tree is None:
            return set()
        functions = [node for node in self._nodes if isinstance(node, ast.FunctionDef)]
        at_top = [n for n in self._tree.body if not isinstance(n, ast.FunctionDef | ast.ClassDef)]
        outer = _assignments(at_top) | {
            name: values for name, values in _assignments([self._tree]).items() if "." in name
        }
        written = set(_written_in(at_top, outer))
        for function in functions:
            values = outer | self._arguments_of(function) | _assignments([function])
            written.update(_written_in([function], values))
        return written

    def _arguments_of(self, function: ast.FunctionDef) -> dict[str, list[ast.expr]]:
        """Return what this module passes for each parameter of one of its functions."""
        names = [each.arg for each in function.args.args if each.arg not in ("self", "cls")]
        values: dict[str, list[ast.expr]] = {name: [] for name in names}
        given = list(zip(names[::-1], function.args.defaults[::-1], strict=False))
        for node in self._nodes:
            if isinstance(node, ast.Call) and _called(node) == function.name:
                given += zip(names, node.args, strict=False)
                given += [(each.arg, each.value) for each in node.keywords if each.arg in values]
        for name, value in given:
            values[name].append(value)
        return values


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


def _path_parts(node: ast.AST) -> list[str]:
    operands: list[ast.expr] = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        operands.insert(0, node.right)
        node = node.left
    if isinstance(node, ast.Call) and _called(node) in _PATH_MAKERS:
        operands[:0] = node.args[:1] if _called(node) == "open" else node.args
    return [text for operand in operands if (text := _text(operand))]


def _assignments(scope: Sequence[ast.AST]) -> dict[str, list[ast.expr]]:
    values: dict[str, list[ast.expr]] = {}
    for node in (node for statement in scope for node in ast.walk(statement)):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if name := _variable(target):
                    values.setdefault(name, []).append(node.value)
    return values


def _variable(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return f"{node.value.id}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _written_in(scope: Sequence[ast.AST], values: dict[str, list[ast.expr]]) -> Iterator[str]:
    calls = (node for statement in scope for node in ast.walk(statement))
    pending = [path for node in calls if isinstance(node, ast.Call) for path in _targets(node)]
    followed = set()
    while pending:
        for node in ast.walk(pending.pop()):
            if text := _text(node):
                yield text
            elif (name := _variable(node)) in values and name not in followed:
                followed.add(name)
                pending += values[name]


def _targets(call: ast.Call) -> list[ast.expr]:
    """Return the expressions that may be a path which this call writes to."""
    name, arguments = _called(call), [*call.args, *(each.value for each in call.keywords)]
    owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    if name == "open":
        modes = [text for text in map(_text, arguments) if text and set(text) <= set("rwaxbt+")]
        writes = any(set(mode) & set("wax+") for mode in modes)
        return [*owner, *arguments[:1]] if writes else []
    if name in _WRITING_METHODS:
        return owner
    return arguments if name in _WRITING_FUNCTIONS else []
