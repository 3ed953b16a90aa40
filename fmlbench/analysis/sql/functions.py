"""Defines the Python functions that SQL can call. Each imports what it needs at its first call."""

import threading
from collections.abc import Callable, Collection
from functools import cached_property, wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any

from duckdb.func import FunctionNullHandling, PythonUDFType

from fmlbench.errors import FmlbenchError
from fmlbench.store.layout import Store
from fmlbench.store.views import Connection
from fmlbench.terminal import warn

if TYPE_CHECKING:
    from fmlbench.analysis.embeddings.vectors import Vectors

# The types of each function's arguments, and then of its result.
_ON_EMBEDDINGS = {
    "embedding": ("VARCHAR", "FLOAT[]"),
    "embedder_name": ("VARCHAR", "VARCHAR"),
    "embedding_spread": ("VARCHAR[]", "DOUBLE"),
    "embedding_reach": ("VARCHAR[]", "VARCHAR", "DOUBLE"),
    "embedding_clusters": ("VARCHAR[]", "DOUBLE", "BIGINT"),
    "embedding_dimension": ("VARCHAR[]", "DOUBLE"),
}
# These are plain functions, listed under the module beside this one that holds them.
_ON_NUMBERS = {
    "statistics": {
        "student_t_tail": ("DOUBLE", "DOUBLE", "DOUBLE"),
        "student_t_quantile": ("DOUBLE", "DOUBLE", "DOUBLE"),
        "interval_t": ("BIGINT", "DOUBLE"),
        "bootstrap_interval": ("DOUBLE[][]", "DOUBLE[]"),
        "difference_interval": ("DOUBLE[]", "DOUBLE[]"),
        "slope_within_groups": ("DOUBLE[]", "DOUBLE[]", "VARCHAR[]", "DOUBLE[]"),
    },
    "permutation": {
        "association_test": ("DOUBLE[]", "DOUBLE[]", "VARCHAR[]", "DOUBLE[]"),
        "difference_test": ("DOUBLE[][]", "DOUBLE[][]", "DOUBLE[]"),
        "sign_flip_test": ("DOUBLE[]", "DOUBLE[]"),
    },
    "design": {
        "design_spread": ("DOUBLE[]", "BIGINT", "DOUBLE"),
        "smallest_difference": ("DOUBLE[]", "BIGINT", "BIGINT", "DOUBLE"),
    },
}
_MODULES = {name: module for module, functions in _ON_NUMBERS.items() for name in functions}
SIGNATURES = (
    _ON_EMBEDDINGS
    | {name: _ON_NUMBERS[module][name] for name, module in _MODULES.items()}
    | {"embedder_loads": ("VARCHAR", "BOOLEAN"), "code_figures": ("VARCHAR", "VARCHAR")}
)


class Functions:
    """The Python functions of one connection.

    A function in `SIGNATURES` is the method of its name here, or a function of `_ON_NUMBERS`.
    """

    def __init__(self, db: Connection, store: Store, embedder: str | None) -> None:
        self._db = db
        self._cursor = db.cursor()  # a function cannot use the connection that is calling it
        self._store = store
        self._embedder = embedder
        self._one_at_a_time = threading.Lock()

    def define(self, names: Collection[str]) -> None:
        """Register those of the names that are Python functions with DuckDB."""
        for name in SIGNATURES.keys() & names:
            *arguments, result = SIGNATURES[name]
            self._db.create_function(
                name,
                self._null_for_null(name),
                [*arguments],
                result,
                type=PythonUDFType.ARROW if name == "embedding" else PythonUDFType.NATIVE,
                null_handling=FunctionNullHandling.SPECIAL,
            )

    def prepare(self, names: Collection[str]) -> None:
        """Compute the embeddings and the figures of syntax that these functions will need.

        In the middle of a query, Ctrl-C could not reach that work and DuckDB would wrap its errors.
        """
        if "embedder_loads" in names:  # such a query can do without embeddings
            self.embedder_loads("")
        elif _ON_EMBEDDINGS.keys() & names:
            self._vectors.ready()
        if "code_figures" in names:
            self.code_figures("")

    def _null_for_null(self, name: str) -> Callable[..., Any]:
        """Return the function, wrapped to run one call at a time and to give NULL for a NULL."""
        owner = import_module(f"{__package__}.{_MODULES[name]}") if name in _MODULES else self
        function = getattr(owner, name)

        @wraps(function)
        def call(*values: Any) -> Any:
            with self._one_at_a_time:
                return None if any(value is None for value in values) else function(*values)

        return call

    @cached_property
    def _vectors(self) -> "Vectors":
        from fmlbench.analysis.embeddings.vectors import Vectors

        return Vectors(self._cursor, self._store, self._embedder)

    @cached_property
    def _code_figures(self) -> dict[str, str]:
        from fmlbench.analysis.syntax.figures import code_figures

        return code_figures(self._cursor, self._store)

    @cached_property
    def _embedder_loads(self) -> bool:
        try:
            self._vectors.ready()
        except FmlbenchError as error:
            warn(f"Diversity is left out. {error}")
            return False
        return True

    def embedder_loads(self, _unused: str) -> bool:
        """Return whether embeddings can be had, and warn once if they cannot.

        Given a constant, DuckDB calls it while it plans, and drops whatever a false one filters.
        """
        return self._embedder_loads

    def code_figures(self, run_id: str) -> str | None:
        return self._code_figures.get(run_id)

    def _measured(self, measure: Callable[..., float], *lists: list[str]) -> float | None:
        """Apply a measure to the vectors of each list of code hashes.

        The result is None if a list is empty, or names code that the store does not hold.
        """
        held = self._vectors.ready().positions.keys()
        if all(code_hashes and held >= set(code_hashes) for code_hashes in lists):
            return measure(*map(self._vectors.matrix, lists))
        return None

    def embedding(self, code_hashes: Any) -> Any:
        return self._vectors.of(code_hashes)

    def embedder_name(self, _run_id: str) -> str:
        # The argument keeps DuckDB from folding the call, and loading a model, while it plans.
        return self._vectors.ready().name

    def embedding_spread(self, code_hashes: list[str]) -> float | None:
        from fmlbench.analysis.embeddings.geometry import spread

        return self._measured(spread, code_hashes)

    def embedding_reach(self, code_hashes: list[str], origin: str) -> float | None:
        from fmlbench.analysis.embeddings.geometry import farthest

        return self._measured(farthest, code_hashes, [origin])

    def embedding_clusters(self, code_hashes: list[str], cut: float) -> float | None:
        from fmlbench.analysis.embeddings.geometry import cluster_count

        return self._measured(lambda vectors: cluster_count(vectors, cut), code_hashes)

    def embedding_dimension(self, code_hashes: list[str]) -> float | None:
        from fmlbench.analysis.embeddings.geometry import participation_ratio

        return self._measured(participation_ratio, code_hashes)
