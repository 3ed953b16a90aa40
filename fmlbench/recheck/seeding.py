"""What code and edits do with random seeds, as far as their text tells."""

import ast
import re
import warnings
from pathlib import Path

from fmlbench.diffs import Files, edits_between
from fmlbench.task.loading import Task
from fmlbench.task.source import collect_source
from fmlbench.task.walking import walk
from fmlbench.text import decode_output

_VARIABLE = "FMLBENCH_SEED"
_SEED = r"(?:\w*[_.])?(?:seed|random_state)"
_SEEDING = r"(?:\w*_)?seed(?:_all|_everything)?|default_rng|RandomState|Random|PRNGKey"
_SEED_NAME = re.compile(_SEED, re.IGNORECASE)
_SEEDING_NAME = re.compile(_SEEDING)
_FIXED_SEED = re.compile(
    rf"""(?:(?i:seed|random_state)["']?(?:\s*[=:]\s*| +)|\b(?:{_SEEDING})\()(\d+)"""
)
_ANY_SEED = re.compile(rf"{_FIXED_SEED.pattern}|\b(?:{_SEEDING})\((?!\)|None)")
_CODE = (".py", ".sh", ".json", ".yaml", ".yml", ".toml", ".cfg", ".ini", ".r", ".jl")
_LARGEST_CODE_BYTES = 2**20


def has_own_seed(task: Task) -> bool:
    """Tell whether the task fixes a seed and never reads the one that it is given."""
    paths = list(collect_source(task).files.values())
    paths += [path for folder in (".", *task.spec.uses) for _, path in walk(task.place(folder))]
    texts = [stage.run for stage in task.spec.stage] + list(map(_code, paths))
    trusted = {_code(path) for _, path in walk(task.folder / "private")}
    fixes = any(_ANY_SEED.search(text) for text in texts if text not in trusted)
    return fixes and not any(_VARIABLE in text for text in texts)


def _code(path: Path) -> str:
    is_code = path.suffix.lower() in _CODE and path.is_file()
    small = is_code and path.stat().st_size <= _LARGEST_CODE_BYTES
    return decode_output(path.read_bytes()) if small else ""


def changes_only_seeds(before: Files, after: Files) -> bool:
    return all(
        _without_seeds(path, before.get(path, "")) == _without_seeds(path, after.get(path, ""))
        for path in edits_between(before, after)
    )


def _without_seeds(path: str, text: str) -> str:
    try:
        if path.endswith(".py"):
            with warnings.catch_warnings(action="ignore"):
                return ast.dump(_Unseeded().visit(ast.parse(text.removeprefix("\ufeff"))))
    except (SyntaxError, ValueError, RecursionError):
        pass
    return " ".join(_FIXED_SEED.sub("seed", text).split())


class _Unseeded(ast.NodeTransformer):
    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        return None if all(map(_names_a_seed, node.targets)) else self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign | ast.AnnAssign) -> ast.AST | None:
        return None if _names_a_seed(node.target) else self.generic_visit(node)

    visit_AnnAssign = visit_AugAssign

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        idle = isinstance(node.value, ast.Constant) or _seeds(node.value)
        return None if idle else self.generic_visit(node)

    def visit_Import(self, node: ast.Import) -> ast.AST | None:
        # Fixing a seed may bring these in, or leave them unused.
        return None if all(alias.name in ("os", "random") for alias in node.names) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        node.args = [] if _seeds(node) else node.args
        node.keywords = [k for k in node.keywords if not _SEED_NAME.fullmatch(k.arg or "")]
        return self.generic_visit(node)


def _names_a_seed(node: ast.expr) -> bool:
    return bool(_SEED_NAME.fullmatch(ast.unparse(node)))


def _seeds(node: ast.expr) -> bool:
    called = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
    return bool(_SEEDING_NAME.fullmatch(called))
