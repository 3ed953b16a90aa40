"""Parses a file into blocks of syntax, in which layout, annotations and names do not count."""

import ast
import re
import warnings
from collections import ChainMap, Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from fmlbench.analysis.syntax import scopes
from fmlbench.analysis.syntax.scopes import LITERAL, Binding, Definition, Function, Scope

_PROSE = {".md", ".rst", ".txt"}
_SETTINGS = {".cfg", ".conf", ".ini", ".json", ".toml", ".yaml", ".yml"}
_COMMENT = re.compile(r"#.*")
_LOGGING = re.compile(
    r"(\w+\.)*(p?print|(_?log|_?logger|logging|warnings|wandb|writer|stdout|stderr)\.\w+)"
    r"|tqdm\.write",
    re.IGNORECASE,
)
# Any other decorator may register its function somewhere, and so counts as a use.
_PLAIN_DECORATOR = re.compile(
    r"(abstract|class|static)method|(cached_)?property|setter|(lru_)?cache|dataclass|wraps"
    r"|contextmanager|total_ordering|override|no_grad|inference_mode|n?jit|script|compile|function"
)
# Methods that Python or a framework calls on a subclass.
_HOOK = re.compile(
    r"__\w+__|forward|backward|call|build|step|setup|train|run|fit|transform|predict(_proba)?"
    r"|(on|configure|visit)_\w+|\w+_(step|dataloader)"
)
_IGNORED_FIELDS = {"annotation", "returns", "type_params", "type_comment", "ctx", "op", "ops"}


@dataclass(eq=False)
class Block:
    """A module, class, function or constant, apart from the blocks inside it."""

    kind: str
    key: str  # how code mentions it: `name`, `.method` or `/module`
    implicit: bool = False  # used wherever its container is, with no mention
    mentions: set[str] = field(default_factory=set)  # keys, and `@dotted.name` for what is imported
    demo_mentions: set[str] = field(default_factory=set)  # under `if __name__ == "__main__"`
    inner: list["Block"] = field(default_factory=list)
    method: Counter[str] = field(default_factory=Counter)  # edges of the syntax tree
    constants: Counter[str] = field(default_factory=Counter)
    remarks: Counter[str] = field(default_factory=Counter)  # comments, logging and assertions
    wiring: list[str] = field(default_factory=list)  # the order of nodes, and of variables in them

    def walk(self) -> Iterator["Block"]:
        yield self
        for block in self.inner:
            yield from block.walk()


class Parser:
    """Reads many versions of the same files, each unchanged function once."""

    def __init__(self, public: Collection[str] = ()) -> None:
        self.public = public  # keys whose names matter, because other files use them
        self.functions: dict[tuple[str, int], Block] = {}
        self._files: dict[tuple[str, str], Block] = {}

    def read(self, path: str, text: str) -> Block:
        if (path, text) not in self._files:
            self._files[path, text] = self._read(PurePosixPath(path), text)
        return self._files[path, text]

    def _read(self, path: PurePosixPath, text: str) -> Block:
        """Read a file as Python, or by its words where it is not Python or does not parse."""
        if path.suffix != ".py":
            return _as_words(path, text)
        name = path.parent.name if path.stem == "__init__" else path.stem
        module = Block("module", f"/{name}", remarks=Counter(_COMMENT.findall(text)))
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text.removeprefix("\ufeff"))
            scope = ChainMap(scopes.of_module(tree, self.public))
            _BlockFiller(self, re.split("\r\n|\r|\n", text), module, scope).read_module(tree)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return _as_words(path, text)
        return module


def _as_words(path: PurePosixPath, text: str) -> Block:
    """Read a file that is not Python as one block, which counts its pairs of neighbouring words."""
    block = Block("text", f"/{path.stem}", implicit=True)
    if path.suffix in _PROSE:
        block.remarks.update(text.splitlines())
        return block
    block.remarks.update(_COMMENT.findall(text))
    before = ""
    for word in re.findall(r"\d[\w.]*|\w+|[-+*/<>]", _COMMENT.sub("", text)):
        number = word[0].isdigit()
        counted = block.constants if number or path.suffix in _SETTINGS else block.method
        counted[f"{before} {word}"] += 1
        block.mentions |= {word, f".{word}", f"/{word}"}
        before = LITERAL if number else word
    return block


class _BlockFiller:
    """Walks the syntax tree of one block, and counts what it finds in that block."""

    def __init__(self, parser: Parser, lines: list[str], block: Block, scope: Scope) -> None:
        self._parser = parser
        self._lines = lines
        self._block = block
        self._scope = scope
        self._numbers: dict[str, int] = {}

    def read_module(self, tree: ast.Module) -> None:
        """Read a module's statements. Each of its constants becomes a block of its own."""
        for node in tree.body:
            name = scopes.constant_name(node)
            if name is None:
                self._visit(node, "Module>body")
            elif name != "__all__":
                constant = Block("constant", name)
                self._block.inner.append(constant)
                self._inside(constant, {})._visit(node, "Module>body")

    def _inside(self, block: Block, names: dict[str, Binding]) -> "_BlockFiller":
        return _BlockFiller(self._parser, self._lines, block, self._scope.new_child(names))

    def _visit(self, node: ast.AST, place: str) -> None:
        """Count a node as method, constant or remark. `place` names its parent and field."""
        match node:
            case ast.Import() | ast.ImportFrom():
                self._block.mentions |= {f"/{part}" for part in scopes.imported_words(node)}
            case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                pass
            case ast.Expr(ast.Constant(value)):
                self._block.remarks.update(str(value).split("\n"))
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._block.inner.append(self._definition(node))
            case ast.stmt() if _only_reports(node):
                self._remark(node)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                self._assignment(target, value, place)
            case ast.keyword(name, value) if self._is_literal(value):
                self._constant(value, name if place != _OWN_KEYWORD else "")
            case ast.expr() if self._is_literal(node):
                self._count(place, LITERAL)
                self._constant(node, place.rpartition(">")[2])
            case ast.If(ast.Compare(ast.Name("__name__"))):
                before = set(self._block.mentions)
                self._node(node, place)
                self._block.demo_mentions |= self._block.mentions - before
                self._block.mentions = before
            case (
                ast.Lambda() | ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp()
            ):
                self._scope = self._scope.new_child(scopes.of_expression(node))
                self._node(node, place)
                self._scope = self._scope.parents
            case _:
                self._node(node, place)

    def _node(self, node: ast.AST, place: str) -> None:
        """Count a node as method, and visit its children."""
        if isinstance(node, ast.NamedExpr):
            self._scope.setdefault(node.target.id, scopes.VARIABLE)
        if binding := self._resolve(node):
            self._count(place, binding.label)
            if binding.own:
                number = self._numbers.setdefault(scopes.dotted(node), len(self._numbers))
                self._block.wiring.append(str(number))
            return
        label = _label(node, place)
        self._count(place, label)
        if isinstance(node, ast.Attribute):
            self._block.mentions.add(f".{node.attr}")
        own_call = isinstance(node, ast.Call) and (self._resolve(node.func) or _FOREIGN).own
        for name, children in ast.iter_fields(node):
            if name not in _IGNORED_FIELDS:
                below = _OWN_KEYWORD if own_call and name == "keywords" else f"{label}>{name}"
                self._visit_all(children if isinstance(children, list) else [children], below)

    def _visit_all(self, nodes: Collection[object], place: str) -> None:
        for node in nodes:
            if isinstance(node, ast.AST):
                self._visit(node, place)

    def _count(self, place: str, label: str) -> None:
        self._block.method[f"{place}>{label}"] += 1
        self._block.wiring.append(label)

    def _resolve(self, node: ast.AST) -> Binding | None:
        """Return what a name or a dotted name stands for, and note that the block mentions it."""
        binding = scopes.resolve(node, self._scope)
        if binding:
            self._block.mentions.update(binding.mentions)
        return binding

    def _is_literal(self, node: ast.expr) -> bool:
        return scopes.is_literal(node, self._scope)

    def _constant(self, node: ast.expr, setting: str | None) -> None:
        """Count a literal as the value of a setting. Its strings may mention blocks."""
        values = []
        for part in ast.walk(node):
            self._resolve(part)
            if isinstance(part, ast.Constant):
                values.append(repr(part.value))
                if isinstance(part.value, str):  # as for getattr, or a registry
                    for word in re.split("[.:]", part.value)[:8]:
                        self._block.mentions |= {word, f".{word}", f"/{word}"}
            elif isinstance(part, ast.unaryop | ast.operator):
                values.append(type(part).__name__)
        self._block.constants[f"{setting}={','.join(values)}"] += 1

    def _assignment(self, target: ast.expr, value: ast.expr, place: str) -> None:
        """Count the assignment of a literal to a name as a constant, and any other as method."""
        if not self._is_literal(value) or not (name := scopes.dotted(target)):
            return self._node(ast.Assign([target], value), place)
        own = (scopes.resolve(target, self._scope) or _FOREIGN).own
        self._constant(
            value, "" if own and name not in self._parser.public else name.split(".")[-1]
        )

    def _remark(self, node: ast.stmt) -> None:
        """Count all of a statement that only reports as a remark. Its mentions still count."""
        aside = Block("remark", "", mentions=self._block.mentions)
        for part in ast.iter_child_nodes(node):
            self._inside(aside, {})._visit(part, "")
        self._block.remarks += aside.method + aside.constants + aside.remarks

    def _definition(self, node: Definition) -> Block:
        """Return the block of a class or function. An unchanged function is read only once."""
        if isinstance(node, ast.ClassDef):
            return self._read_definition(node)
        first = min(each.lineno for each in [node, *node.decorator_list])
        text = "\n".join(self._lines[first - 1 : node.end_lineno])
        key = text, hash((self._block.kind, frozenset(self._scope.items())))
        if key not in self._parser.functions:
            self._parser.functions[key] = self._read_definition(node)
        return self._parser.functions[key]

    def _read_definition(self, node: Definition) -> Block:
        """Read a class or function into a new block."""
        in_class = self._block.kind == "class"
        decorators = [getattr(each, "func", each) for each in node.decorator_list]
        is_hook = in_class and _HOOK.fullmatch(node.name) is not None
        may_be_registered = not all(
            _PLAIN_DECORATOR.fullmatch(scopes.dotted(each).split(".")[-1]) for each in decorators
        )
        block = Block(
            "function" if isinstance(node, Function) else "class",
            f".{node.name}" if in_class else node.name,
            implicit=is_hook or may_be_registered,
        )
        self._inside(block, scopes.of_definition(node, self._parser.public))._node(node, "")
        return block


_FOREIGN = Binding("")
_OWN_KEYWORD = "Call>own keywords"


def _label(node: ast.AST, place: str) -> str:
    """Return the text by which a node is compared: its type, operator, attribute or keyword."""
    match node:
        case ast.Attribute(_, name):
            return f".{name}"
        case ast.keyword(name) if place != _OWN_KEYWORD:
            return f"{name}="
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.UnaryOp(op=op):
            return type(op).__name__
        case ast.AugAssign(op=op):
            return f"{type(op).__name__}="
        case ast.Compare(ops=ops):
            return " ".join(type(op).__name__ for op in ops)
    return type(node).__name__


def _only_reports(node: ast.stmt) -> bool:
    """Tell whether a statement does nothing but log, print or assert."""
    match node:
        case ast.Assert():
            return True
        case ast.Expr(ast.Call(function)):
            return bool(_LOGGING.fullmatch(scopes.dotted(function)))
        case ast.If(_, body, orelse):
            return all(map(_only_reports, [*body, *orelse]))
    return False
