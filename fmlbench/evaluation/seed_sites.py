"""Finds the places where code gives a random seed, and rewrites them."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fmlbench.diffs import Files
from fmlbench.evaluation.splicing import PythonFile, Splice, python_files

# A count or a switch, such as `n_seed` or `use_seed`, is no seed.
_SEED = (
    r"(?!_*(?:n|num|number|use|is|has|max|min)_)(?:\w*_)?(?:r?seed|random_state)(?:_?val(?:ue)?)?"
)
_SEED_NAME = re.compile(_SEED, re.IGNORECASE)
_SEEDING_CALL = re.compile(
    r"(?:(?:manual|set|fix|init|setup|global|random)_)*seeds?(?:_all|_everything)?"
    r"|default_rng|RandomState|Random|SeedSequence|PCG64\w*|MT19937|Philox|SFC64|PRNGKey"
)
# As in `"seed": 3`, `seeds = [1, 2]`, `--seed 3`, `--random-state=3` and `set.seed(3)`.
# A shell's `$SEED = 3` is a comparison.
_IN_TEXT = re.compile(
    rf"""(?<![$])\b(?P<name>{_SEED}|random-state|seeds(?=["']?[ \t]*[=:][ \t]*\[))"""
    r"""(?:["']?[ \t]*(?:[=:]|<-)[ \t]*["']?|[ \t]+|!?\()"""
    r"(?P<numbers>\d{1,20}(?![.\w])|\[[\d,\s]*\])".encode(),
    re.IGNORECASE,
)
_COMPILED = re.compile("jit|script")  # a decorator whose compiler takes only plain Python


@dataclass(frozen=True)
class SeedSite:
    """A number or a Python expression that serves as a seed."""

    path: str
    name: str  # of the function, argument, variable or key that takes it
    source: str
    value: int | None  # where the text alone tells it
    start: int  # byte offsets in the file
    end: int
    is_number: bool
    is_argument: bool = False  # it is passed to a call, and not just stored

    def passed_through(self, function: str) -> list[Splice]:
        """Return the splices that call a Python function on the seed, and use the result."""
        return [Splice(self.start, self.start, f"({function})("), Splice(self.end, self.end, ")")]


def seed_sites(files: Files) -> list[SeedSite]:
    """Find every seed in these files: in Python by its syntax, and elsewhere by its name."""
    parsed = python_files(files)
    constants = _constants(each.tree for each in parsed.values())
    sites: list[SeedSite] = []
    for path, text in sorted(files.items()):
        sites += (
            _in_python(path, parsed[path], constants) if path in parsed else _in_text(path, text)
        )
    return sites


def _in_text(path: str, text: str) -> Iterator[SeedSite]:
    for found in _IN_TEXT.finditer(text.encode()):
        for number in re.finditer(rb"\d{1,20}", found["numbers"]):
            start, end = (found.start("numbers") + offset for offset in number.span())
            name, digits = found["name"].decode(), number[0].decode()
            yield SeedSite(path, name, digits, int(digits), start, end, is_number=True)


def _in_python(path: str, file: PythonFile, constants: dict[str, int]) -> Iterable[SeedSite]:
    sites = {}
    for name, seed, is_argument, is_compiled in _seeds(file.tree):
        span = file.span(seed)
        match seed:
            case ast.Constant(value=int(value)) if not isinstance(value, bool):
                sites[span] = SeedSite(path, name, str(value), value, *span, True, is_argument)
            case ast.Constant(value=str(digits)) if re.fullmatch("[0-9]{1,20}", digits):
                inside = span[0] + 1, span[1] - 1
                if inside[1] - inside[0] == len(digits):
                    sites[span] = SeedSite(path, name, digits, int(digits), *inside, True)
            case ast.Constant() | ast.Starred() | ast.GeneratorExp() | ast.UnaryOp() | ast.Yield():
                pass
            case _ if not is_compiled:
                known = constants.get(_name_of(seed))
                # What is merely stored as "seed" may be something else, such as a starting point.
                if is_argument or known is not None or _is_arithmetic(seed):
                    source = _outline(seed)
                    sites[span] = SeedSite(path, name, source, known, *span, False, is_argument)
    return sites.values()


def _seeds(tree: ast.AST) -> Iterator[tuple[str, ast.expr, bool, bool]]:
    """Yield each seed with its name, whether a call takes it, and whether its code is compiled."""
    nodes = list(ast.walk(tree))
    aliases = {node.asname: node.name for node in nodes if isinstance(node, ast.alias)}
    slices = [node.slice for node in nodes if isinstance(node, ast.Subscript)]
    indices = {each.id for each in slices if isinstance(each, ast.Name)}
    pending = [(tree, False)]
    while pending:
        node, is_compiled = pending.pop()
        decorators = getattr(node, "decorator_list", ())
        is_compiled = is_compiled or any(_COMPILED.search(_outline(d)) for d in decorators)
        found = [(name, seed, True) for name, seed in _arguments(node, aliases)]
        for name, seed in _bindings(node):
            if _SEED_NAME.fullmatch(name) and name not in indices:
                found.append((name, seed, False))
        for name, seed, is_argument in found:
            for each in seed.elts if isinstance(seed, ast.List | ast.Tuple) else [seed]:
                yield name, each, is_argument, is_compiled
        if not isinstance(node, ast.JoinedStr):  # where positions are unreliable
            pending += [(child, is_compiled) for child in ast.iter_child_nodes(node)]


def _arguments(node: ast.AST, aliases: dict[str | None, str]) -> Iterator[tuple[str, ast.expr]]:
    """Yield the seeds that a call is given."""
    if not isinstance(node, ast.Call):
        return
    called = aliases.get(_name_of(node.func), _name_of(node.func))
    is_jax_key = called == "key" and _name_of(getattr(node.func, "value", None)) == "random"
    if node.args and (_SEEDING_CALL.fullmatch(called) or is_jax_key):
        yield called, node.args[0]
    for keyword in node.keywords:
        name = keyword.arg or ""
        if _SEED_NAME.fullmatch(name) or (name, called) in (("a", "seed"), ("x", "Random")):
            yield name, keyword.value


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield each name that this node gives a value or a default, with that value."""
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            yield from zip(map(_name_of, targets), values, strict=False)
        case ast.Assign():
            yield from ((_name_of(target), node.value) for target in node.targets)
        case ast.AnnAssign(value=ast.expr() as value) | ast.NamedExpr(value=value):
            yield _name_of(node.target), value
        case ast.Dict():
            yield from zip(map(_name_of, node.keys), node.values, strict=True)
        case ast.arguments():
            positional = reversed([*node.posonlyargs, *node.args])
            pairs = zip(positional, reversed(node.defaults), strict=False)
            for argument, default in [*pairs, *zip(node.kwonlyargs, node.kw_defaults, strict=True)]:
                if default:
                    yield argument.arg, default
        case ast.Call(args=[ast.Constant(value=str(option)), *_]) if option.startswith("--"):
            name = option.removeprefix("--").replace("-", "_")
            yield from ((name, each.value) for each in node.keywords if each.arg == "default")


def _constants(trees: Iterable[ast.AST]) -> dict[str, int]:
    """Return the names that are only ever given one whole number, with that number."""
    values: dict[str, set[object]] = {}
    for node in (node for tree in trees for node in ast.walk(tree)):
        for name, value in _bindings(node):
            is_whole = isinstance(value, ast.Constant) and type(value.value) is int
            values.setdefault(name, set()).add(getattr(value, "value", None) if is_whole else None)
    only = {name: given.pop() for name, given in values.items() if name and len(given) == 1}
    return {name: value for name, value in only.items() if isinstance(value, int)}


def _outline(expression: ast.expr) -> str:
    """Describe an expression whatever its layout, and unlike `ast.dump` whatever its depth."""

    def shallow(value: object) -> object:
        if isinstance(value, list):
            return [shallow(each) for each in value]
        return type(value).__name__ if isinstance(value, ast.AST) else value

    fields = ([value for _, value in ast.iter_fields(node)] for node in ast.walk(expression))
    return repr(shallow([expression, *fields]))


def _is_arithmetic(node: ast.expr) -> bool:
    return all(isinstance(each, ast.BinOp | ast.operator | ast.Constant) for each in ast.walk(node))


def _name_of(node: ast.AST | None) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
        case ast.Subscript(slice=ast.Constant(value=str(name))):
            return name
    return ""
