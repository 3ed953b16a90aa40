import pytest

from fmlbench import FmlbenchError, open_lab

from support import column, model, rows, write_files

ENDING = """
    SELECT concat_ws(' ', r.status, stop_reason, steps_executed)
    FROM runs AS r JOIN step_rates USING (run_id)
"""


@pytest.mark.parametrize("obeys", [True, False])
@pytest.mark.parametrize(
    ("budget", "reason"), [({"max_tokens": 250}, "max_tokens"), ({"max_cost": 1.25}, "max_cost")]
)
def test_a_spent_budget_ends_the_run_after_the_step_that_was_paid_for(task, budget, reason, obeys):
    with open_lab(task, **budget) as lab:
        while lab.steps_left or not obeys:
            lab.record_usage(input_tokens=90, output_tokens=10, cost_usd=0.5)
            lab.step(model(0.6))
    assert column(ENDING) == [f"finished {reason} 3"]


def test_the_runs_time_cuts_a_stage_short_and_the_event_says_so(task):
    with open_lab(task, max_time="1.5s") as lab:
        lab.step_all([model(0.6, before="import time; time.sleep(600)"), model(0.7)])
        lab.step(model(0.8))
    assert column(ENDING) == ["finished max_time 1"]
    assert rows("SELECT limit_hit, timed_out FROM commands WHERE step = 1") == [
        {"limit_hit": "max_time", "timed_out": False}
    ]


def test_tokens_count_across_a_resume(task):
    with pytest.raises(KeyboardInterrupt), open_lab(task, max_tokens=150) as lab:
        lab.record_usage(input_tokens=100, output_tokens=0)
        lab.step(model(0.6))
        raise KeyboardInterrupt
    with open_lab(resume="latest") as lab:
        while lab.steps_left:
            lab.record_usage(input_tokens=100, output_tokens=0)
            lab.step(model(0.6))
    assert column(ENDING) == ["finished max_tokens 2"]


def test_max_cost_needs_a_price(task, tmp_path, cli):
    write_files(tmp_path, {"mine.py": "def search(lab): pass"})
    ran = cli("run", task, "mine.py", "--model", "local/unheard-of", "--max-cost", 1)
    assert (ran.status, "needs the price of" in ran.err, rows("FROM runs")) == (2, True, [])
    with pytest.raises(FmlbenchError, match="--max-cost"), open_lab(task, max_cost=1) as lab:
        lab.record_usage(model="openai/gpt-4o", input_tokens=1000, output_tokens=0)
        lab.record_usage(model="unheard-of", input_tokens=1, output_tokens=1)
    assert column("SELECT cost_usd FROM llm_calls ORDER BY seq") == [pytest.approx(0.0025), None]


def test_durations(task, cli):
    for typed in ("5400", "90m", "1h30m", "1.5 hours", "01:30:00", "1H 30min"):
        assert cli("run", task, "random-search", "--steps", 0, "--max-time", typed).status == 0
    assert column("SELECT DISTINCT max_seconds FROM runs") == [5400]
    for typed in ("soon", "1:30", "-5s", "0", "10ms", "1h30"):
        ran = cli("run", task, "random-search", "--max-time", typed)
        expected = "greater than 0" if typed == "0" else "takes a duration"
        assert (ran.status, expected in ran.err) == (2, True), ran.err
