"""Refuses an edit that leaves out code which its writer meant to keep.

The judgement rests on what vanished from the file, since there is no end to the ways of saying
"as before". A deletion that leaves nothing in the code's place is taken as meant.
"""

import ast
import builtins
import difflib
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence

from fmlbench.agents.proposer.forms import BadEdit, WholeFile

_FEWEST_LINES_TO_EXCERPT = 20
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
_SAYS_REMOVED = re.compile(r"remov|delet|dropp|disabl|no longer|not needed|unused", re.I)
_CURE = "leave nothing out, and where you delete code, put no comment in its place"

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def syntax_tree(code: str) -> ast.Module | None:
    """Parse Python, or return None if it is none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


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
    far_shorter = len(has) < len(had) / 2
    if change.maybe_a_part:
        is_part = far_shorter or not top_names(path, old) <= top_names(path, new)
    else:
        long = len(had) >= _FEWEST_LINES_TO_EXCERPT
        is_part = long and far_shorter and not any(map(_IMPORT.match, new))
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
    for name, text in files.items():
        if name != path and module in text and (other := _tree_of(name, [text])):
            used |= _imported_from(module, other)
    # An attribute may have moved to a base class in another file.
    elsewhere = "\n".join(text for name, text in files.items() if name != path)
    for name in sorted(lost & used):
        if not (name.startswith(".") and re.search(rf"(def |\.){name[1:]}\b", elsewhere)):
            raise BadEdit(
                f"{path} no longer defines {name.lstrip('.')}, which is still used; "
                "send the whole file, or SEARCH blocks"
            )


def top_names(path: str, lines: Sequence[str]) -> set[str]:
    """Return what a Python file defines or sets at its top level."""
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
    matcher = difflib.SequenceMatcher(None, was, now, autojunk=len(now) > 2000)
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
            if explained or (new[at].strip() == "pass" and lost <= 1):
                continue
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
    return any(ast.unparse(each).endswith("overload") for each in node.decorator_list)


def _is_hollow(node: _Definition) -> bool:
    def is_idle(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Raise):
            return "NotImplemented" in ast.unparse(statement)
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


def _imported_from(module: str, tree: ast.Module) -> set[str]:
    return {
        alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and (node.module or "").rpartition(".")[2] == module
        for alias in node.names
    }
