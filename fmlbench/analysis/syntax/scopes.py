"""Works out what the names in Python code stand for, so that renaming counts as no change."""

import ast
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
LITERAL = "literal"


class Binding(NamedTuple):
    """What a name stands for."""

    label: str  # stands for the name when code is compared
    own: bool = False  # the code chose the name, and could have chosen another
    mentions: tuple[str, ...] = ()  # the keys of the blocks that a use of it refers to
    imported: bool = False


Scope = ChainMap[str, Binding]
VARIABLE = Binding("variable", own=True)


def resolve(node: ast.AST, scope: Scope) -> Binding | None:
    """Return what a name, a part of an imported module or an attribute of `self` stands for.

    Any other node gives None.
    """
    if isinstance(node, ast.Name):
        return scope.get(node.id) or Binding(node.id, mentions=(node.id, f".{node.id}"))
    if isinstance(node, ast.Attribute) and (name := dotted(node)):
        first, _, rest = name.partition(".")
        base = scope.get(first, VARIABLE)
        if base.imported:
            members = (f".{part}" for part in rest.split("."))
            whole = f"{base.label}.{rest}"
            return Binding(whole, mentions=(f"@{whole}", *members))
        if base.label == "parameter 0":
            return scope.get(f".{rest}")
    return None


def dotted(node: ast.AST) -> str:
    """Return the text of a name such as `a.b.c`, or an empty text for any other expression."""
    if isinstance(node, ast.Attribute):
        base = dotted(node.value)
        return f"{base}.{node.attr}" if base else ""
    return node.id if isinstance(node, ast.Name) else ""


def is_literal(node: ast.expr | None, scope: Scope | None = None) -> bool:
    """Tell whether a node holds only constants, and names that the scope binds once to one."""
    match node:
        case ast.Constant():
            return True
        case ast.Name(name):
            return scope is not None and scope.get(name, VARIABLE).label == LITERAL
        case ast.UnaryOp(_, operand):
            return is_literal(operand)
        case ast.BinOp(left, _, right):
            return is_literal(left) and is_literal(right)
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return all(is_literal(item, scope) for item in items)
        case ast.Dict(keys, values):
            return all(is_literal(item, scope) for item in [*keys, *values])
    return False


def constant_name(node: ast.stmt) -> str | None:
    """Return the name that a statement binds, if it does nothing else."""
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if value:
            return None if any(isinstance(part, ast.Call) for part in ast.walk(value)) else name
    return None


def imported_words(node: ast.Import | ast.ImportFrom) -> list[str]:
    """Return every word of the dotted names in an import."""
    names = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
    return ".".join(names).split(".")


def of_module(tree: ast.Module, public: Collection[str]) -> dict[str, Binding]:
    """Return the names that a module binds. Other files use the `public` ones, so those matter."""
    return {
        name: binding._replace(
            label=name if name in public and binding.label != LITERAL else binding.label,
            mentions=binding.mentions or (name,),
        )
        for name, binding in _bound_in(tree.body).items()
    }


def of_definition(node: Definition, public: Collection[str]) -> dict[str, Binding]:
    """Return a function's parameters and variables, or a class's members that are not public."""
    if isinstance(node, Function):
        return _bound_in(node.body) | _parameters(node.args)
    methods = [each for each in node.body if isinstance(each, Function)]
    set_up = [
        part for each in methods if each.name == "__init__" for part in _statements(each.body)
    ]
    stored = [dotted(target) for each in set_up for target in getattr(each, "targets", ())]
    members = [name.removeprefix("self") for name in stored if name.startswith("self.")]
    members += [f".{each.name}" for each in methods]
    return {key: Binding("member", True, (key,)) for key in members if key not in public}


def of_expression(
    node: ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp,
) -> dict[str, Binding]:
    """Return the names that a lambda or a comprehension binds."""
    if isinstance(node, ast.Lambda):
        return _parameters(node.args)
    return {name: VARIABLE for loop in node.generators for name in _stored(loop.target)}


def _parameters(listed: ast.arguments) -> dict[str, Binding]:
    """Bind each parameter to its position."""
    every = [*listed.posonlyargs, *listed.args, listed.vararg, *listed.kwonlyargs, listed.kwarg]
    return {
        parameter.arg: Binding(f"parameter {place}", own=True)
        for place, parameter in enumerate(filter(None, every))
    }


def _bound_in(body: list[ast.stmt]) -> dict[str, Binding]:
    """Return the names that one scope binds. A name that is bound in two ways is a variable."""
    bound: dict[str, Binding] = {}
    elsewhere: set[str] = set()
    for node in _statements(body):
        if isinstance(node, ast.Global | ast.Nonlocal):
            elsewhere.update(node.names)
        for name, binding in _bindings(node):
            if name not in bound:
                bound[name] = binding
            elif bound[name].own and bound[name] != binding:
                bound[name] = VARIABLE._replace(mentions=bound[name].mentions or binding.mentions)
    return {name: binding for name, binding in bound.items() if name not in elsewhere}


def _bindings(node: ast.AST) -> Iterator[tuple[str, Binding]]:
    """Yield the names that this one statement binds."""
    match node:
        case ast.Import(aliases):
            for alias in aliases:
                whole = alias.name if alias.asname else alias.name.partition(".")[0]
                yield alias.asname or whole, Binding(whole, False, (f"@{whole}",), imported=True)
        case ast.ImportFrom(module, aliases, level):
            for alias in aliases:
                whole = f"{'.' * level}{module or ''}.{alias.name}"
                yield alias.asname or alias.name, Binding(whole, False, (f"@{whole}",), True)
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name, Binding("definition", True, (name,))
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if (
            is_literal(value)
        ):
            yield name, Binding(LITERAL, own=True)
        case ast.ExceptHandler(_, str(name)):
            yield name, VARIABLE
        case ast.match_case(pattern):
            for part in ast.walk(pattern):
                if captured := getattr(part, "name", None) or getattr(part, "rest", None):
                    yield captured, VARIABLE
        case _:
            targets = [*getattr(node, "targets", ()), getattr(node, "target", None)]
            targets += [item.optional_vars for item in getattr(node, "items", ())]
            for target in filter(None, targets):
                yield from ((name, VARIABLE) for name in _stored(target))


def _stored(target: ast.expr) -> list[str]:
    names = (part for part in ast.walk(target) if isinstance(part, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _statements(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the statements of one scope, at any depth."""
    for node in body:
        yield node
        if not isinstance(node, Definition):
            for part in ("body", "handlers", "orelse", "finalbody", "cases"):
                yield from _statements(getattr(node, part, ()))
