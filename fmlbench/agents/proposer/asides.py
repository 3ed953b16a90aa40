"""Tells a code block that only explains, such as a formula or a command, from a part of an edit."""

import ast
import keyword
import re
from collections.abc import Iterable, Sequence

from fmlbench.agents.proposer.omissions import syntax_tree

_SHELL = {"bash", "sh", "shell", "zsh", "console", "terminal"}
_NO_CODE = {"math", "latex", "tex", "katex", "mermaid", "output", "log"}
_PLAIN = {"", "text", "txt", "plain", "plaintext"}
_WRITES_A_FILE = re.compile(
    r"\b(patch|apply_patch|git apply|rm|mv|cp)\b|\b(sed|perl)\b.* -(\w*i|-in-place)|<<|>>"
    r"|(>|\btee( -a)?) ?\S+\.(py|ya?ml|json|toml|cfg|ini|sh)\b"
)
_LONGEST_FORMULA = 8  # lines


def fits(language: str, path: str) -> bool:
    """Tell whether a block in this language can be the text of this file."""
    return not (path.endswith(".py") and language in _SHELL | _NO_CODE)


def is_aside(language: str, lines: Sequence[str], files: Iterable[str]) -> bool:
    """Tell whether a block with no path is surely no change to any of these texts."""
    code = [line.strip() for line in lines if line.strip()]
    own = {line.strip() for text in files for line in text.splitlines()}
    if language in _NO_CODE or own.issuperset(code):  # it quotes the code as it is
        return True
    if any(map(_WRITES_A_FILE.search, code)) and language in _SHELL | _PLAIN:
        return False
    if language in _SHELL:
        return True
    if language not in _PLAIN or len(code) > _LONGEST_FORMULA:
        return False
    assigned = {line.partition("=")[0].strip() for line in own if "=" in line}
    return not any(_may_be_code(line, assigned) for line in code)


def _may_be_code(line: str, assigned: set[str]) -> bool:
    """Tell a line of Python from a formula. One that derives a new name is a formula."""
    if not line.partition("#")[0].isascii():
        return False
    if keyword.iskeyword(re.split(r"\W", line)[0]) or line.endswith(("(", "[", "{", ",")):
        return True
    if not (tree := syntax_tree(line)):
        return False
    match tree.body:
        case [ast.Assign(value=ast.Constant())]:
            return True
        case [ast.Assign(targets=[ast.Name(id=name) | ast.Tuple(elts=[ast.Name(id=name), *_])])]:
            return name in assigned
        case [ast.Expr(value=ast.BinOp() | ast.Compare())]:
            return False
    return True
