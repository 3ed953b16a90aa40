"""Refuses an edit that leaves out code which its writer meant to keep.

The judgement rests on what vanished from the file, since there is no end to the ways of saying
"as before". A deletion that leaves nothing in the code's place is taken as meant.
"""

import ast
import builtins
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence

from fmlbench.agents.proposer.forms import BadEdit, WholeFile
from fmlbench.diffs import BoundedMatcher

_FEWEST_LINES_TO_EXCERPT = 20
_YAML = (".yaml", ".yml")
_IMPORT = re.compile(r"import \w|from [\w.]+ import ")
# A line that does nothing: a comment, dots, `pass`, a lone string or a remark in brackets.
_IDLE = re.compile(
    r"""\s*(\#|//|…|(\.\.\.|pass)\s*($|\#)|\.\.\. ?[\w(]|<[\w .]+>$|(\"{3}|'{3}).+\4$)"""
)
_RULED = re.compile(r"[-=#*─]{4}")
# These only sway a case in which code did vanish and a comment did appear.
_SAYS_KEPT = re.compile(
    r"^\W*(\.\.\.|…)|unchanged|as before|as above|(stay|remain)s? the same|omitted|brevity"
    r"|rest of (the|this|your) (\w+ )?(code|file|class|method|function|module)",
    re.I,
)
# A comment that opens with dots, or is all in brackets, has the shape of a placeholder.
_STANDS_IN = re.compile(r"\s*(#|//) *(\.\.\.|…|[(\[<][^()\[\]<>,]*[)\]>]\s*$)")
_SAYS_REMOVED = re.compile(r"remov|delet|dropp|disabl|no longer|not needed|unused", re.I)
_SAYS_KEEP = re.compile(r"\b(keep|kept|same|do not|don't)\b", re.I)
_CURE = "leave nothing out, and where you delete code, put no comment in its place"
_WHOLE = "send the whole file, or SEARCH blocks"

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def syntax_tree(code: str) -> ast.Module | None:
    """Parse Python, or return None if it is none."""
    return tree if isinstance(tree := parsed(code), ast.Module) else None


def parsed(code: str) -> ast.Module | Exception:
    """Parse Python, or return the error that this gives."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return error


def refuse_placeholders(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    """Refuse a file's new lines if something that does nothing stands where code was."""
    if path.endswith((".md", ".rst", ".txt")):  # where # begins a heading
        return
    before, after = (_tree_of(path, lines) for lines in (old, new))
    if placeholder := _placeholder(
        _without_docstrings(old, before), _without_docstrings(new, after)
    ):
        raise BadEdit(f"{path} has {placeholder.strip()[:80]!r} in place of code; {_CURE}")
    if not (before and after):
        return
    had = dict(_definitions(before))
    for name, now in _definitions(after):
        if name in had and _is_hollow(now) and not _is_hollow(had[name]):
            raise BadEdit(
                f"the body of {name} in {path} has vanished; write all of it out, "
                "or `return None` if it is to do nothing"
            )
    if _dots_for_values(after) > _dots_for_values(before):
        raise BadEdit(f"{path} has '...' in place of code; {_CURE}")


def refuse_an_excerpt(change: WholeFile, old: Sequence[str]) -> None:
    """Refuse a block that looks like a part of its file, as when it is only what was changed."""
    path, new = change.path, change.lines
    had, has = ([line for line in lines if line.strip()] for lines in (old, new))
    far_shorter = len(has) <= len(had) / 2
    loses_names = not top_names(path, old) <= top_names(path, new)
    if change.maybe_a_part:
        is_part = far_shorter or loses_names
    else:
        long = len(had) >= _FEWEST_LINES_TO_EXCERPT
        # Even a short file shows by its imports or its keys that a block is not all of it.
        telling = path.endswith(_YAML) or any(map(_IMPORT.match, old))
        is_less = long or (telling and loses_names)
        only_quotes = long and set(has) <= set(had)
        is_part = far_shorter and (only_quotes or (is_less and not any(map(_IMPORT.match, new))))
    is_inner = bool(has) and has[0][0].isspace() and any(line.endswith(":") for line in had)
    if is_part or (is_inner and _tree_of(path, old) and not _tree_of(path, new)):
        raise BadEdit(
            f"the code block of {path} would replace all its {len(had)} lines with {len(has)}; "
            "send the whole file under a line with its path alone, or SEARCH blocks"
        )


def refuse_lost_names(path: str, old: str, files: Mapping[str, str]) -> None:
    """Refuse a rewritten file that no longer defines something which the code still uses."""
    before, after = _tree_of(path, [old]), _tree_of(path, [files[path]])
    if not (before and after) or "*" in (bound := _bound(after)):
        return
    if not (lost := _bound(before) - bound - set(dir(builtins))):
        return
    used = _used(after)
    module = path.removesuffix(".py").rpartition("/")[2]
    methods = _lost_methods(before, after)
    for name, text in files.items():
        if name != path and module in text and (other := _tree_of(name, [text])):
            used |= _taken_from(module, other)
            called = {node.attr for node in ast.walk(other) if isinstance(node, ast.Attribute)}
            if missed := sorted(methods & called):
                raise BadEdit(f"{path} no longer defines {missed[0]}, which {name} uses; {_WHOLE}")
    # An attribute may have moved to a base class in another file.
    elsewhere = "\n".join(text for name, text in files.items() if name != path)
    for name in sorted(lost & used):
        if not (name.startswith(".") and re.search(rf"(def |\.){name[1:]}\b", elsewhere)):
            raise BadEdit(
                f"{path} no longer defines {name.lstrip('.')}, which is still used; {_WHOLE}"
            )


def top_names(path: str, lines: Sequence[str]) -> set[str]:
    """Return what a Python or YAML file defines or sets at its top level."""
    if path.endswith(_YAML):
        return set(re.findall(r"^([\w-]+):", "\n".join(lines), re.M))
    names = set()
    for node in tree.body if (tree := _tree_of(path, lines)) else ():
        if isinstance(node, _Definition):
            names.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names |= _bound(node)
    return names


def _tree_of(path: str, lines: Sequence[str]) -> ast.Module | None:
    return syntax_tree("\n".join(lines)) if path.endswith(".py") else None


def _without_docstrings(lines: Sequence[str], tree: ast.Module | None) -> list[str]:
    """Blank the docstrings, so that none counts as code or as standing for code."""
    kept = list(lines)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Module | _Definition) and ast.get_docstring(node) is not None:
            first, last = node.body[0].lineno, node.body[0].end_lineno or 0
            kept[first - 1 : last] = [""] * (last - first + 1)
    return kept


def _placeholder(old: list[str], new: list[str]) -> str | None:
    """Find a new line that does nothing, at a place where code vanished."""
    was = [line.strip() for line in old if line.strip()]
    places = [at for at, line in enumerate(new) if line.strip()]
    now = [new[at].strip() for at in places]
    known = set(was)
    matcher = BoundedMatcher(was, now, autojunk=len(now) > 2000)
    for kind, start, stop, first, last in matcher.get_opcodes():
        gone = [line for line in was[start:stop] if not _IDLE.match(line)]
        if kind != "replace" or not gone:
            continue
        added = places[first:last]
        idle = [at for at in added if _IDLE.match(new[at])]
        # A line that is commented out, or a comment that only moved, stands for nothing.
        fresh = [at for at in idle if known.isdisjoint([new[at].strip(), new[at].strip("#/ \t")])]
        lost = len(gone) - (len(added) - len(idle)) - (len(idle) - len(fresh))
        remarks = " ".join(new[at] for at in fresh)
        explained = _SAYS_REMOVED.search(remarks) or _RULED.search(remarks)
        for at in fresh:
            alone = _heads_nothing(new, at)
            if _SAYS_KEPT.search(new[at]) and (lost > 0 or alone):
                return new[at]
            if (explained and not _SAYS_KEEP.search(new[at])) or (
                new[at].strip() == "pass" and lost <= 1
            ):
                continue
            if _STANDS_IN.match(new[at]) and len(gone) > 1:
                return new[at]
            if (alone and len(gone) > 2) or (lost > 0 and (alone or at + 1 not in added)):
                return new[at]
    return None


def _heads_nothing(lines: list[str], at: int) -> bool:
    """Tell whether no line follows this one directly, as code follows the comment on it."""
    own, following, *_ = [*lines[at : at + 2], ""]
    depth = len(own) - len(own.lstrip())
    return not following.strip() or bool(following[:depth].strip())


def _definitions(
    node: ast.Module | ast.ClassDef, within: str = ""
) -> Iterator[tuple[str, _Definition]]:
    for each in node.body:
        if isinstance(each, _Definition) and not _is_overload(each):
            yield within + each.name, each
        if isinstance(each, ast.ClassDef):
            yield from _definitions(each, f"{within}{each.name}.")


def _is_overload(node: _Definition) -> bool:
    return any(_last_name(each).endswith("overload") for each in node.decorator_list)


def _last_name(node: ast.AST) -> str:
    """Return the word that a node stands for. `ast.unparse` would fail on deeply nested code."""
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)):
            return word
    return ""


def _is_hollow(node: _Definition) -> bool:
    def is_idle(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Raise):
            return any("NotImplemented" in _last_name(part) for part in ast.walk(statement))
        is_value = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        return is_value or isinstance(statement, ast.Pass)

    return all(map(is_idle, node.body))


def _dots_for_values(tree: ast.Module) -> int:
    """Count each `...` that is assigned, returned, passed or listed, and not used as an index."""
    indices = {id(n) for s in ast.walk(tree) if isinstance(s, ast.Subscript) for n in ast.walk(s)}
    return sum(
        isinstance(child, ast.Constant) and child.value is ... and id(child) not in indices
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign | ast.Return | ast.Call | ast.List | ast.Set)
        for child in ast.iter_child_nodes(node)
    )


def _bound(tree: ast.AST) -> set[str]:
    """Return every name that is given a value. An attribute or a method begins with a dot."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(ctx=ast.Store()):
                names.add(node.id)
            case ast.Attribute(ctx=ast.Store()):
                names.add(f".{node.attr}")
            case ast.arg():
                names.add(node.arg)
            case ast.alias():
                names.add((node.asname or node.name).partition(".")[0])
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names |= {node.name, f".{node.name}"}
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                names.add(name)
            case ast.Constant(value=str(text)) if text.isidentifier():  # as in register_buffer
                names.add(f".{text}")
        if isinstance(node, ast.ClassDef):
            fields = [each for each in node.body if isinstance(each, ast.Assign | ast.AnnAssign)]
            names |= {f".{name}" for field in fields for name in _bound(field)}
    return names


def _used(tree: ast.Module) -> set[str]:
    """Return the names that are read, and with a dot the attributes that are read from `self`."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(ctx=ast.Load()):
                names.add(node.id)
            case ast.Attribute(ctx=ast.Load(), value=ast.Name(id="self")):
                names.add(f".{node.attr}")
    return names


def _taken_from(module: str, tree: ast.Module) -> set[str]:
    """Return the names that this code imports from a module, or reads as its attributes."""
    names = set()
    is_imported = any(isinstance(n, ast.alias) and n.name == module for n in ast.walk(tree))
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module=str(source)) if source.rpartition(".")[2] == module:
                names |= {alias.name for alias in node.names}
            case ast.Attribute(value=ast.Name(id=owner)) if owner == module and is_imported:
                names.add(node.attr)
    return names


def _lost_methods(before: ast.Module, after: ast.Module) -> set[str]:
    """Return the methods that are gone from a class which has no base to supply them."""
    had, bound = dict(_definitions(before)), _bound(after)
    alone = {c.name for c in after.body if isinstance(c, ast.ClassDef) and not c.bases}
    methods = {name.partition(".")[2] for name in had if name.partition(".")[0] in alone}
    return {
        name for name in methods if name and not name.startswith("_") and f".{name}" not in bound
    }
