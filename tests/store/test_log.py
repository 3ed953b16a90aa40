import json
from contextlib import closing

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import fmlbench
from fmlbench.events import EVENT_TYPES, JSON_FIELDS, CommandRan, ModelCalled, Scored
from fmlbench.store.history import step_code
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.store.parquet import arrow_schema, read_rows
from fmlbench.store.reading import journal_rows
from fmlbench.store.rows import chain_hash, event_of
from fmlbench.store.views import PUBLIC_VIEWS, open_views

from support import ROOT, column, model, rows, scripted_run

PROMISED_COLUMNS = {
    "events": "run_id seq ts type step payload",
    "runs": "run_id study task task_version profile agent agent_hash params model round seed "
    "status stop_reason steps_assigned metric goal baseline_val baseline_test scoring sandbox "
    "agent_isolation feedback origin started_at ended_at",
    "steps": "run_id step parent_step idea status valid val_score test_score code_hash seconds",
    "edits": "run_id step path change diff content",
    "commands": "run_id step stage command exit_code timed_out seconds cpu_seconds max_rss_bytes "
    "stdout stderr",
    "llm_calls": "run_id step model input_tokens cached_input_tokens output_tokens "
    "reasoning_tokens cost_usd request response",
    "scores": "run_id step split metric value",
    "embeddings": "code_hash embedder vector",
}

texts = st.text(st.characters(), max_size=30)
floats = st.floats(allow_nan=False, allow_infinity=False)
counts = st.none() | st.integers(0, 2**63 - 1)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | floats | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
events = st.one_of(
    st.builds(Scored, step=counts, split=st.just("val"), metric=texts, value=floats),
    st.builds(CommandRan, stage=texts, command=texts, stdout=texts, max_rss_bytes=counts),
    st.builds(ModelCalled, request=json_values, response=st.none() | texts, input_tokens=counts),
)


@settings(max_examples=15)
@given(st.lists(events, min_size=1, max_size=6))
def test_any_events_survive_the_journal_and_sealing(written):
    store = Store.open()
    with closing(Journal(store)) as journal:
        journal.append(*written)
        live = list(journal_rows(store.journal(journal.run_id)))
        with open_views(store, [journal.run_id]) as db:
            before = db.sql("FROM events ORDER BY seq").fetchall()
        journal.seal()
    sealed = list(read_rows(store.sealed(journal.run_id)))
    with open_views(store, [journal.run_id]) as db:
        assert db.sql("FROM events ORDER BY seq").fetchall() == before
    assert sealed == live
    assert [event_of(row) for row in sealed] == written
    assert [row["hash"] for row in sealed] == list(map(chain_hash, [None, *sealed], sealed))


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_an_event_holds_no_undefined_number(value):
    with pytest.raises(ValidationError):
        Scored(step=1, split="val", metric="m", value=value)


def test_the_migrations_declare_exactly_the_columns_of_the_events():
    with open_views(Store.open()) as db:
        declared = db.sql("FROM log").to_arrow_table().schema
        typed = {
            name
            for name, kind, *_ in db.sql("DESCRIBE FROM typed_log").fetchall()
            if kind == "JSON"
        }
    assert {f.name: f.type for f in declared} == {f.name: f.type for f in arrow_schema()}
    assert typed == JSON_FIELDS & set(declared.names)


@pytest.mark.parametrize("view", PROMISED_COLUMNS)
def test_an_empty_store_has_every_view_and_stays_uncreated(view, store):
    result = fmlbench.connect().sql(f"FROM {view}")
    assert set(result.columns) >= set(PROMISED_COLUMNS[view].split())
    assert result.fetchall() == []
    assert not store.exists()


def test_a_query_sees_a_run_that_is_still_going(task, store):
    with fmlbench.open_lab(task, steps=2) as lab:
        lab.step(model(0.7))
        assert rows("SELECT status, ended_at FROM runs") == [
            {"status": "running", "ended_at": None}
        ]
        assert column("SELECT best_val FROM performance") == [0.7]
    assert column("SELECT status FROM runs") == ["finished"]
    assert [path.suffix for path in (store / "runs").iterdir()] == [".parquet"]


def test_a_half_written_line_is_not_an_event(task, store):
    with fmlbench.open_lab(task, steps=1) as lab:
        lab.step(model(0.7))
        journal = (store / "runs" / f"{lab.run_id}.jsonl").read_bytes()
    (store / "runs" / f"{lab.run_id}.parquet").unlink()
    (store / "runs" / f"{lab.run_id}.jsonl").write_bytes(journal[:-1])
    assert column("SELECT status FROM runs") == ["interrupted"]
    for view in ("steps", "edits", "scores", "commands"):
        assert rows(f"FROM {view} WHERE step = 1") == []


def test_a_run_with_both_a_journal_and_a_sealed_file_counts_once(task, store):
    with fmlbench.open_lab(task, steps=1) as lab:
        lab.step(model(0.7))
        journal = (store / "runs" / f"{lab.run_id}.jsonl").read_bytes()
    (store / "runs" / f"{lab.run_id}.jsonl").write_bytes(journal)
    assert column("SELECT status FROM runs") == ["finished"]
    assert column("SELECT step FROM steps") == [1]


def test_the_log_alone_rebuilds_the_code_of_every_step(task):
    with fmlbench.open_lab(task, steps=5) as lab:
        first = lab.step({"extra/a.py": "a = 'é'\r\n", **model(0.6)})
        second = lab.step({"extra/b.py": ""}, first)
        lab.step({"extra/a.py": None, "model.py": "no newline"}, second)
        lab.step({"train.py": "rejected"}, first)
        lab.step(model(0.1))
    rebuilt = step_code(fmlbench.connect(), [lab.run_id])
    assert [each.files for each in rebuilt] == [step.files for step in [lab.baseline, *lab.steps]]


def test_the_start_records_settings_versions_and_hardware(task):
    scripted_run(task, [], agent="mine", seed=3, params={"depth": None})
    started = json.loads(column("SELECT payload FROM events WHERE seq = 0")[0])
    assert started["params"] == {"depth": None}
    assert started["settings"]["options"]["workers"] == 1
    assert started["packages"]["duckdb"] == duckdb.__version__
    assert started["hardware"]["cores"] >= 1
    assert started["task_spec"]["stage"][0]["run"] == "python train.py"


@pytest.mark.parametrize("name", ["it's [1] *", "task=other"])
def test_a_store_can_have_any_name(task, tmp_path, name):
    scripted_run(task, [model(0.6)], store=tmp_path / name)
    assert column("SELECT task FROM runs", store=tmp_path / name) == ["toy"]


def test_a_store_from_a_newer_version_is_refused(task, store, cli):
    scripted_run(task, [])
    (store / "fmlbench-format").write_text("99\n")
    for command in (["runs"], ["migrate"], ["run", task, "random-search"]):
        ran = cli(*command)
        assert (ran.status, "Upgrade fmlbench" in ran.err) == (2, True)
    assert (store / "fmlbench-format").read_text() == "99\n"


def test_the_export_opens_in_plain_duckdb_and_pyarrow(task, cli, tmp_path):
    with fmlbench.open_lab(task, steps=1) as lab:
        lab.record_usage(model="m", input_tokens=5, request=[{"role": "user"}])
        lab.step(model(0.75, 0.25))
    assert cli("export", "out").status == 0
    for view in PUBLIC_VIEWS:
        table = pq.read_table(tmp_path / "out" / f"{view}.parquet")
        assert isinstance(table, pa.Table)
        assert table.num_rows == column(f"SELECT count(*) FROM {view}")[0]
        assert duckdb.sql(f"FROM 'out/{view}.parquet'").columns == table.column_names
    scores = duckdb.sql("SELECT val_score, test_score FROM 'out/steps.parquet'").fetchall()
    assert scores == [(0.75, 0.25)]


def test_the_manual_lists_every_event_and_view():
    manual = (ROOT / "docs/store.md").read_text()
    listed = " ".join(line.split("|")[1] for line in manual.splitlines() if line.startswith("|"))
    assert [name for name in [*EVENT_TYPES, *PUBLIC_VIEWS] if f"`{name}`" not in listed] == []
