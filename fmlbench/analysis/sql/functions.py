"""Defines the Python functions that SQL can call. Each imports what it needs at its first call."""

import threading
from collections.abc import Callable, Collection
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

from duckdb.func import FunctionNullHandling, PythonUDFType

from fmlbench.store.layout import Store
from fmlbench.store.views import Connection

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
_ON_NUMBERS = {
    "student_t_tail": ("DOUBLE", "DOUBLE", "DOUBLE"),
    "student_t_quantile": ("DOUBLE", "DOUBLE", "DOUBLE"),
    "bootstrap_interval": ("DOUBLE[][]", "DOUBLE[]"),
    "slope_within_groups": ("DOUBLE[]", "DOUBLE[]", "VARCHAR[]", "DOUBLE[]"),
}
SIGNATURES = _ON_EMBEDDINGS | _ON_NUMBERS | {"code_figures": ("VARCHAR", "VARCHAR")}


class Functions:
    """The Python functions of one connection.

    A function in `SIGNATURES` is the method of its name here, or the function in `statistics`.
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
        if _ON_EMBEDDINGS.keys() & names:
            self._vectors.ready()
        if "code_figures" in names:
            self.code_figures("")

    def _null_for_null(self, name: str) -> Callable[..., Any]:
        """Return the function, wrapped to run one call at a time and to give NULL for a NULL."""
        from fmlbench.analysis.sql import statistics

        function = getattr(statistics if name in _ON_NUMBERS else self, name)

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
