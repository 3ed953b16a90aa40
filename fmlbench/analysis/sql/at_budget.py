"""Shows every run as it stood at a smaller budget, for --at-step and its like."""

from dataclasses import dataclass

from fmlbench.durations import duration_seconds
from fmlbench.errors import InputError
from fmlbench.store.views import Connection, narrow_view
from fmlbench.terminal import note

# Each query gives, for the runs that went past the limit $1, the first step that lies beyond it.
_BEYOND_STEPS = """
SELECT run_id, $1 + 1 FROM steps_and_baselines JOIN runs USING (run_id)
GROUP BY run_id, runs.status
HAVING max(step) > $1 OR (max(step) = $1 AND runs.status <> 'finished')
"""
_BEYOND_SPENDING = """
SELECT run_id, greatest(1, min(step)) FROM (
    SELECT run_id, step, sum(spent) OVER (PARTITION BY run_id ORDER BY step) AS so_far
    FROM (SELECT run_id, coalesce(step, 0) AS step, {spent} AS spent FROM all_llm_calls)
)
WHERE so_far > $1 * (1 + 1e-12)
GROUP BY run_id
"""
_BEYOND_TIME = """
SELECT run_id, min(step) FROM log WHERE type = 'step_ended' AND step > 0 AND elapsed > $1
GROUP BY run_id
"""
# Each gives the runs that cannot be placed at the limit $1. Some programs report only a total.
_UNKNOWN_SPENDING = """
SELECT run_id FROM runs
LEFT JOIN (SELECT run_id, max(step) AS last_step FROM steps GROUP BY run_id) USING (run_id)
LEFT JOIN (
    SELECT
        run_id, count(*) AS calls, known_sum({spent}) AS total,
        min(step) FILTER ({spent} > 0) AS first_step
    FROM all_llm_calls GROUP BY run_id
) USING (run_id)
WHERE NOT excluded AND CASE
    WHEN calls IS NULL THEN origin <> 'native'
    ELSE total IS NULL OR (total > $1 AND coalesce(first_step, last_step + 1) > last_step)
END
ORDER BY run_id
"""
_UNKNOWN_TIME = """
SELECT run_id FROM runs
WHERE NOT excluded AND origin <> 'native' AND coalesce(seconds > $1, true)
ORDER BY run_id
"""
_UNKNOWN_STEPS = """
SELECT run_id FROM runs
WHERE NOT excluded AND (origin LIKE 'scores:%' OR origin LIKE 'mle-bench:%') AND $1 >= 0
ORDER BY run_id
"""
# Not TEMP, since the functions that read code and embeddings see the views through a cursor.
_CUTS = """
CREATE TABLE cuts AS
SELECT run_id, unnest(max({'last_step': step, 'last_seq': seq, 'elapsed': elapsed})), why
FROM (SELECT run_id, min(step) AS beyond, arg_min(why, step) AS why FROM past_limits GROUP BY ALL)
JOIN log USING (run_id)
WHERE type = 'step_ended' AND step < beyond
GROUP BY run_id, why, beyond
-- A run that was stopped with a gap among these steps has not got as far as the limit.
HAVING count(*) >= beyond
    OR run_id IN (SELECT run_id FROM runs WHERE status = 'finished' OR origin <> 'native')
"""
_CUT_RUNS = """
SELECT whole.* REPLACE (
    if(why IS NULL, status, 'finished') AS status,
    coalesce(why, stop_reason) AS stop_reason,
    if(why IS NULL, error, NULL) AS error,
    if(why IS NULL, seconds, if(origin = 'native', elapsed, NULL)) AS seconds,
    why IS NOT NULL AS cut,
    least(steps_assigned, {step}) AS steps_assigned,
    least(max_cost_usd, {cost}) AS max_cost_usd,
    least(max_tokens, {tokens}) AS max_tokens,
    least(max_seconds, {seconds}) AS max_seconds
)
FROM {{whole}} AS whole LEFT JOIN cuts USING (run_id)
"""
_CUT_ROWS = "FROM {{whole}} AS whole ANTI JOIN cuts ON whole.run_id = cuts.run_id AND {beyond}"


@dataclass(frozen=True)
class AtBudget:
    """The limits at which to look at every run. A step counts if it ended within all of them."""

    step: int | None = None
    cost: float | None = None
    tokens: int | None = None
    seconds: float | None = None

    @classmethod
    def checked(
        cls,
        at_step: int | None = None,
        at_cost: float | None = None,
        at_tokens: int | None = None,
        at_time: str | float | None = None,
    ) -> "AtBudget":
        """Validate the options as a user gives them, with `at_time` as in "1h30m"."""
        if isinstance(at_time, str):
            at_time = duration_seconds(at_time, "--at-time")
        given = {"step": at_step, "cost": at_cost, "tokens": at_tokens, "time": at_time}
        for name, value in given.items():
            whole = name in ("step", "tokens")
            fits = isinstance(value, int if whole else int | float) and 0 <= value < 2**62
            if value is not None and not fits:
                kind = "a whole number" if whole else "a number"
                raise InputError(f"--at-{name} takes {kind} from 0 up, not {value!r}.")
        return cls(at_step, at_cost, at_tokens, at_time)

    def __str__(self) -> str:
        limits = {"steps": self.step, "USD": self.cost, "tokens": self.tokens, "s": self.seconds}
        return ", ".join(f"{n:,.12g} {unit}" for unit, n in limits.items() if n is not None)

    def cut(self, db: Connection) -> None:
        """Hide from this connection's views whatever lies beyond the limits.

        A run that got as far as a limit is shown as finished there, however it went on.
        """
        if self == WHOLE_RUNS:
            return
        db.execute("CREATE TEMP TABLE past_limits (run_id VARCHAR, step BIGINT, why VARCHAR)")
        if self.step is not None:
            _refuse(db, _UNKNOWN_STEPS, self.step, "--at-step", "steps, but only a final score")
            _note_beyond(db, _BEYOND_STEPS, self.step, "steps")
        if self.cost is not None:
            _note_spending(db, "cost_usd", self.cost, "cost", "price")
        if self.tokens is not None:
            _note_spending(db, "input_tokens + output_tokens", self.tokens, "tokens", "token count")
        if self.seconds is not None:
            _refuse(db, _UNKNOWN_TIME, self.seconds, "--at-time", "time for each step")
            _note_beyond(db, _BEYOND_TIME, self.seconds, "max_time")
        db.execute(_CUTS)
        limits = {name: _literal(value) for name, value in vars(self).items()}
        narrow_view(db, "runs", _CUT_RUNS.format(**limits))
        for view in ("steps_and_baselines", "scores", "timed_stages"):
            narrow_view(db, view, _CUT_ROWS.format(beyond="step > last_step"))
        beyond = "coalesce(step > last_step, seq > last_seq AND type <> 'model_called')"
        narrow_view(db, "log", _CUT_ROWS.format(beyond=beyond))
        note(f"Runs as they stood at {self}. An agent may have planned for its whole budget.")


WHOLE_RUNS = AtBudget()


def _literal(limit: float | None) -> str:
    if limit is None:
        return "NULL"
    return f"{limit!r}::DOUBLE" if isinstance(limit, float) else str(int(limit))


def _note_beyond(db: Connection, query: str, limit: float, stop_reason: str) -> None:
    db.execute(f"INSERT INTO past_limits SELECT *, $2 FROM ({query})", [limit, stop_reason])


def _note_spending(db: Connection, spent: str, limit: float, name: str, figure: str) -> None:
    """Note the runs that spent more than the limit, if every run's spending is known."""
    option = f"--at-{name}"
    _refuse(db, _UNKNOWN_SPENDING.format(spent=spent), limit, option, f"{figure} for each step")
    if not db.execute(f"FROM all_llm_calls WHERE {spent} IS NOT NULL LIMIT 1").fetchall():
        raise InputError(f"No run has a {figure}, as none called a model. Use --at-step.")
    _note_beyond(db, _BEYOND_SPENDING.format(spent=spent), limit, f"max_{name}")


def _refuse(db: Connection, query: str, limit: float, option: str, lacking: str) -> None:
    """Raise `InputError` if the query finds any run, since such a run cannot be cut."""
    if unknown := [run_id for (run_id,) in db.execute(query, [limit]).fetchall()]:
        others = f" and {len(unknown) - 1:,} more have" if len(unknown) > 1 else " has"
        hint = "" if option == "--at-step" else ", or use --at-step"
        raise InputError(
            f"{option} cannot be applied: run {unknown[0]}{others} no {lacking}. Leave such runs "
            f"out with a filter such as --agent{hint}."
        )
