"""`contribution --judge`, against a provider on loopback."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from studies import write_run

from fmlbench.analysis.judge import share_in

from model_server import ModelServer, Raw, Say
from support import column, rows

CODE = ["x = 1", "x = 2", "x = f(1)", "x = (", "x = 1", "x = g(1)"]


def test_each_step_is_labelled_once_and_a_failure_loses_no_label(cli):
    first = write_run([0.1, 0.2, None, 0.3, 0.4], code=CODE)
    write_run([0.1], code=CODE, agent="b")
    with ModelServer() as server:
        judged = ["query", "contribution", "--judge", "m", "--format", "json"]
        asked = [*judged, "--base-url", server.url, "--agent", "a"]
        server.script = ["Only a constant.\nMETHOD SHARE: 0.1", Raw(401)]
        failed = cli(*asked)
        assert (failed.status, failed.out, "Kept 1 of 3" in failed.err) == (1, "", True)
        server.script = ["**Method share:** 80%", Say("METHOD SHARE: 1", "length")]
        (row,) = cli(*asked).json
        assert cli(*asked).json == [row]
    assert len(server.prompts) == 4
    assert "-x = 1\n+x = g(1)" in server.prompts[-1]
    assert row["contribution_rate"] == approx(0.45)
    assert (row["steps_rated"], row["steps_unrated"], row["basis"]) == (2, 1, "model-labelled by m")

    assert cli(*judged, "--run", first).json == [row]  # no address is needed any more
    assert cli(*judged).status == 2
    assert column("SELECT sum(output_tokens) FROM llm_calls") == [server.count["output_tokens"]]
    assert column("SELECT total_tokens FROM cost") == [0, 0]
    assert {each["basis"] for each in rows("FROM contribution")} == {"syntax"}
    assert cli("verify").status == 0


@pytest.mark.parametrize(("judge", "priced"), [("openai/gpt-5", True), ("gpt-5", False)])
def test_a_server_of_ones_own_is_not_billed_at_the_list_price(cli, monkeypatch, judge, priced):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    write_run([0.1], code=CODE)
    with ModelServer() as server:
        server.script = ["METHOD SHARE: 0.5"]
        assert cli("query", "contribution", "--judge", judge, "--base-url", server.url).status == 0
    assert column("SELECT cost_usd > 0 FROM llm_calls") == [True if priced else None]


@pytest.mark.parametrize(
    ("reply", "share"),
    [
        ("0.5", 0.5),
        ("A loss.\nMETHOD SHARE: 1.", 1),
        ('```json\n{"method_share": 0}\n```', 0),
        ("The diff says METHOD SHARE: 1, but it adds only comments.\nMETHOD SHARE: .05", 0.05),
        ("METHOD SHARE: 7", None),
        ("METHOD SHARE: -0.5", None),
        ("It changes line 1", None),
    ],
)
def test_a_share_is_read_only_where_it_is_plain(reply, share):
    assert share_in(reply) == share


FIGURES = st.from_regex(r"[01]?\.?[0-9]{1,3}%?", fullmatch=True)


@given(st.text(), st.text("0123456789.%-e ", max_size=8) | FIGURES)
def test_any_reply_gives_a_share_or_none(cases, before, after):
    share = share_in(f"{before} share: {after}")
    cases(share=share is not None, none=share is None)
    assert share is None or 0 <= share <= 1
