import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import chained

from fmlbench import open_lab
from fmlbench.events import RunEnded, RunStarted, ValueRecorded
from fmlbench.store.export import export
from fmlbench.store.layout import Store
from fmlbench.store.logs import logs_in
from fmlbench.store.merge import add_log

from support import column, model, rows, scripted_run, start, write_files


def changed(rows, column, value):
    target = next(row for row in rows[3:] if row[column] is not None)
    return [row | {column: value} if row is target else row for row in rows], target["seq"]


TAMPERINGS = {
    "a score": lambda rows: changed(rows, "value", 0.99),
    "a score to NaN": lambda rows: changed(rows, "value", float("nan")),
    "an output": lambda rows: changed(rows, "stdout", "other"),
    "an output removed": lambda rows: changed(rows, "feedback_text", None),
    "removed": lambda rows: (rows[:4] + rows[5:], 4),
    "removed and renumbered": lambda rows: (
        rows[:4] + [row | {"seq": row["seq"] - 1} for row in rows[5:]],
        4,
    ),
    "reordered": lambda rows: ([*rows[:4], rows[5], rows[4], *rows[6:]], 4),
    "doubled": lambda rows: (rows[:5] + rows[4:], 5),
    "truncated": lambda rows: (rows[:-2], len(rows) - 2),
    "emptied": lambda rows: ([], 0),
}


def test_verify_names_the_run_and_the_first_bad_event(task, store, tmp_path, cli):
    run_id = scripted_run(task, [model(0.6)]).run_id
    other = scripted_run(task, []).run_id
    sealed = store / f"runs/{run_id}.parquet"
    table = pq.read_table(sealed)
    for name, tamper in TAMPERINGS.items():
        tampered, seq = tamper(table.to_pylist())
        pq.write_table(pa.Table.from_pylist(tampered, table.schema), sealed)
        ran = cli("verify")
        assert (ran.status, f"Run {run_id}, event {seq}:" in ran.out) == (1, True), name
        imported = cli("import", "fmlbench", store, "--store", "merged")
        assert (imported.status, run_id in imported.err) == (1, True), name
    assert column("SELECT run_id FROM runs", store=tmp_path / "merged") == [other]
    assert cli("verify", other).status == 0


def test_the_digest_follows_the_runs_and_not_their_files(task, store, cli):
    def digest(*arguments):
        return cli("verify", *arguments).out.split()[-1]

    first = scripted_run(task, [model(0.6)])
    one = digest()
    with pytest.raises(KeyboardInterrupt), open_lab(task):
        raise KeyboardInterrupt
    both = digest()
    cli("export", "published")
    cli("import", "fmlbench", "published", "--store", "copy")
    assert one != both == digest("published") == digest("--store", "copy")
    assert cli("verify", "--digest", both).status == 0
    journal = next(store.glob("runs/*.jsonl"))
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
    ran = cli("verify", "--digest", both)
    assert (ran.status, f"would not show: {journal.stem}" in ran.err) == (1, True)
    assert digest(first.run_id[:6]) == one


@pytest.mark.parametrize(
    "damage", [lambda data: data[:500], lambda data: data[:200] + bytes(2000) + data[2200:]]
)
def test_a_damaged_file_is_named_and_the_others_answer(task, store, cli, damage):
    bad, good = (scripted_run(task, [model(0.6)], seed=seed).run_id for seed in (0, 1))
    assert len(cli("query", "performance", "--format", "json").json) == 2
    sealed = store / f"runs/{bad}.parquet"
    sealed.write_bytes(damage(sealed.read_bytes()))
    ran = cli("query", "performance", "--format", "json")
    assert [row["run_id"] for row in ran.json] == [good]
    assert f"Warning: {sealed}" in ran.err
    assert f"Run {bad}, event 0" in cli("verify").out


def test_rerun_compares_the_best_steps_scores(task, tmp_path, cli):
    with open_lab(task) as lab:
        first = lab.step({"extra/gain.py": "GAIN = 0.25"})
        lab.step({"model.py": "from extra.gain import *\nVAL = TEST = 0.5 + GAIN"}, first)
    ran = cli("verify", "--rerun", "latest")
    assert (ran.status, "Step 2, test: logged 0.75, now 0.75" in ran.out) == (0, True)

    scripted_run(task, [{"model.py": "import random\nVAL = TEST = random.random() / 10"}])
    assert cli("verify", "--rerun", "latest", "--tolerance", 0.1).status == 0
    ran = cli("verify", "--rerun", "latest")
    assert (ran.status, "did not repeat" in ran.err) == (1, True)
    write_files(task, {"private/new": ""})
    assert "version has changed" in cli("verify", "--rerun", "latest").err


@pytest.mark.parametrize("through_export", [False, True])
def test_import_adds_nothing_twice_and_extends_a_shorter_copy(
    task, store, tmp_path, cli, through_export
):
    def merge(into="merged"):
        source = store
        if through_export:
            cli("export", source := tmp_path / "exported")
        return cli("import", "fmlbench", source, "--store", into)

    scripted_run(task, [model(0.6)], params={"rate": 1e-5, "none": None})
    with pytest.raises(KeyboardInterrupt), open_lab(task, steps=2) as lab:
        lab.step(model(0.7))
        raise KeyboardInterrupt
    assert merge().out == "2 added, 0 extended, 0 unchanged\n"
    assert merge().out == "0 added, 0 extended, 2 unchanged\n"
    shutil.copytree("merged", "shorter")
    shutil.copytree("merged", "forked")
    for where, score in ((store, 0.8), ("forked", 0.9)):
        with open_lab(resume=lab.run_id, store=where) as resumed:
            resumed.step(model(score))

    assert merge().out == "0 added, 1 extended, 1 unchanged\n"
    assert cli("import", "fmlbench", "shorter", "--store", "merged").status == 0
    everything = "FROM events ORDER BY run_id, seq"
    assert rows(everything, store="merged") == rows(everything)
    conflict = merge("forked")
    assert (conflict.status, "both were resumed" in conflict.err) == (1, True)
    assert column("SELECT max(val_score) FROM steps", store="forked") == [0.9]
    assert cli("import", "fmlbench", task).status == 2


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=15)
@given(
    st.lists(JSON, min_size=5, max_size=20),
    st.text(),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_any_log_comes_back_from_an_export_unchanged(tmp_path_factory, values, text, number):
    folder = tmp_path_factory.mktemp("round")
    started = RunStarted(task=text, agent="a", metric="m", goal="max", metric_best=number)
    recorded = [ValueRecorded(key=text, result=value) for value in values]
    log = chained("run", [started, *recorded, RunEnded(status="finished")])
    add_log(store := Store.open(folder / "store"), log)
    export(store, folder / "out")
    assert [row for each in logs_in(folder / "out") for row in each.rows] == log


def test_no_key_reaches_the_log_and_a_resume_still_has_it(task, store, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", key := '/sk-0123456789"ä')
    with pytest.raises(RuntimeError), open_lab(task, params={"key": key}) as lab:
        lab.record_usage(request={"headers": key}, response=key)
        lab.step(model(0.6), idea=key)
        raise RuntimeError(f"401 for {key}")
    assert "0123456789" not in next(store.glob("runs/*.jsonl")).read_text()
    with open_lab(resume="latest") as lab:
        assert lab.params == {"key": key}


def test_eight_runs_write_while_queries_loop(task):
    arguments = ["run", task, "random-search", "--steps", 5, "--rounds", 8, "--jobs", 8]
    seen = set()
    with start(*arguments, stdout=None, stderr=None) as running:
        while True:
            over = running.poll() is not None
            events = column("SELECT run_id || ' ' || seq FROM events")
            assert len(events) == len(set(events))
            assert seen <= (seen := set(events))
            if over:
                break
    assert running.returncode == 0
    assert column("SELECT steps_executed FROM step_rates WHERE status = 'finished'") == [5] * 8
    assert column("SELECT DISTINCT count(*) - max(seq) FROM events GROUP BY run_id") == [1]


def test_an_export_that_holds_a_run_twice_is_refused(task, cli):
    for seed in (0, 1):
        scripted_run(task, [], seed=seed)
    cli("export", "out")
    events = pq.read_table("out/events.parquet")
    pq.write_table(pa.concat_tables([events, events]), "out/events.parquet")
    ran = cli("verify", "out")
    assert (ran.status, "twice" in ran.err) == (1, True)


def test_importing_loses_no_transcript_and_fills_in_missing_ones(task, store, cli):
    with pytest.raises(KeyboardInterrupt), open_lab(task):
        raise KeyboardInterrupt
    shutil.copytree(store, "longer")
    with open_lab(resume="latest", store="longer") as lab:
        lab.step(model(0.6))
    cli("export", "bare", "--no-transcripts", "--store", "longer")
    for source, outputs in (("bare", 2), ("longer", 4)):
        assert "1 extended" in cli("import", "fmlbench", source).out
        assert column("SELECT count(stdout) FROM commands") == [outputs]


def test_a_damaged_journal_is_named_and_the_others_answer(task, store, cli):
    scripted_run(task, [])
    with pytest.raises(KeyboardInterrupt), open_lab(task):
        raise KeyboardInterrupt
    journal = next(store.glob("runs/*.jsonl"))
    journal.write_text(journal.read_text().replace('"params": "{}"', '"params": "{|"'))
    ran = cli("runs", "--format", "json")
    assert (len(ran.json), str(journal) in ran.err) == (1, True)
