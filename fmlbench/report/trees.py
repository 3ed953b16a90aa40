"""Packs each run's steps, so that the page unpacks only the run that is opened."""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from fmlbench.store.sql import Connection, records

_PAGE_BYTES = 20 * 10**6
_LONGEST_TEXT = 40_000
_SHORTEST_TEXT = 400
_RUNS_IN_MEMORY = 20
_SHARES = {"diff": 1, "idea": 0.5, "output": 0.25, "reason": 0.25}

_STEPS = """
WITH chosen AS (SELECT unnest($1) AS run_id)
SELECT
    run_id, step, parent_step AS parent, status, val_score AS val, test_score AS test, seconds,
    idea, reason, diff, output, calls, tokens_in, tokens_out, usd
FROM steps_and_baselines
SEMI JOIN chosen USING (run_id)
LEFT JOIN (
    SELECT run_id, step, string_agg(diff, '' ORDER BY path) AS diff
    FROM edits SEMI JOIN chosen USING (run_id) GROUP BY ALL
) USING (run_id, step)
LEFT JOIN (
    SELECT
        run_id, step, count(*) AS calls, known_sum(input_tokens) AS tokens_in,
        known_sum(output_tokens) AS tokens_out, known_sum(cost_usd) AS usd
    FROM all_llm_calls SEMI JOIN chosen USING (run_id) GROUP BY ALL
) USING (run_id, step)
ORDER BY run_id, step
"""


def packed_steps(db: Connection, run_ids: Sequence[str]) -> dict[str, str]:
    """Return each run's steps as gzipped JSON in base 64. Each run gets an equal share of room."""
    packed: dict[str, str] = {}
    for start in range(0, len(run_ids), _RUNS_IN_MEMORY):
        batch = list(run_ids[start : start + _RUNS_IN_MEMORY])
        steps = defaultdict(list)
        for row in records(db, _STEPS, batch):
            steps[vars(row).pop("run_id")].append(vars(row))
        packed |= {run: _pack(steps[run], _PAGE_BYTES // len(run_ids)) for run in batch}
    return packed


def _pack(steps: list[dict[str, Any]], room: int) -> str:
    """Pack one run's steps, with texts shortened until they fit in `room` bytes or are short."""
    longest = _LONGEST_TEXT
    while True:
        short = [
            step
            | {name: shortened(step[name], int(longest * share)) for name, share in _SHARES.items()}
            for step in steps
        ]
        text = base64.b64encode(gzip.compress(json.dumps(short).encode(), 6, mtime=0)).decode()
        if len(text) <= room or longest <= _SHORTEST_TEXT:
            return text
        longest = max(_SHORTEST_TEXT, int(longest * min(0.6, room / len(text))))


def shortened(text: str | None, longest: int) -> str | None:
    """Leave out the middle of a text that is too long, and say so in its place."""
    if text is None or len(text) <= longest:
        return text
    half = longest // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"
