import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fmlbench.adapters.logs import Skipped, Source
from fmlbench.adapters.logs.scores import read
from fmlbench.errors import InputError

from support import column, rows

CLEAN = "agent,task,score\nRené,a,0.25\nRené,b,-0.125\n"


def parsed(tmp_path, content, encoding="utf-8"):
    file = tmp_path / "scores.csv"
    file.write_bytes(content.encode(encoding))
    return [
        str(run)
        if isinstance(run, Skipped)
        else (run.events[0].agent, run.events[0].task, run.events[-2].test_score)
        for run in read(Source(file))
    ]


def test_the_2026_papers_means_come_out(shared, cli):
    papers = shared / "reference/papers"
    assert cli("import", "scores", papers / "scores_2026.csv").out == "108 added, 0 unchanged\n"
    paper = json.loads((papers / "tables.json").read_text())["arxiv_2605.17373v2"]
    ours = {row["agent"]: row["mean_improvement"] for row in rows("FROM leaderboard")}
    published = paper["mean_normalized_improvement"]["table_2_mean_row"]
    assert len(ours) == 6
    assert ours == approx({agent: published[agent]["mean"] for agent in ours}, abs=0.0005)


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        ("sep=;\nagent;task;score\nRené;a;0,25\nRené;b;-0,125\n", "cp1252"),
        ('agent,task,score\nRené,a,"0,25"\nRené,b,"-1,25E-01"', "utf-8"),
        ("Results, 2026;;\n;;\n;Score ;AGENT;Task\n;25%;René;a\n;;;\n\n;−12,5 %;RENÉ;b\n", "utf-8"),
        (
            "agent, task, score\rRené, a, .25\ragent, task, score\r# more\rRené , b, -0.125,,",
            "utf-8",
        ),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, content, encoding):
    assert parsed(tmp_path, content, encoding) == [("René", "a", 0.25), ("René", "b", -0.125)]


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=4),
    st.text('ab,;"| é', min_size=1).filter(lambda name: name == " ".join(name.split())),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
)
def test_any_numbers_and_names_survive_any_dialect(tmp_path, scores, agent, separator, mark):
    with (tmp_path / "written").open("w+", encoding="utf-8", newline="") as file:
        cells = [(agent, f"t{n}", repr(x).replace(".", mark)) for n, x in enumerate([0.5, *scores])]
        csv.writer(file, delimiter=separator).writerows([("agent", "task", "score"), *cells])
        file.seek(0)
        found = parsed(tmp_path, file.read())
    assert found[1:] == [(agent, f"t{n}", x) for n, x in enumerate(scores, start=1)]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("x,b,0,5", "more cells"),
        ("x,b,", "no score"),
        ("x,b,n/a", "not a number"),
        ("x,b,inf", "not a number"),
        ("x,b,1e999", "not a number"),
        ('x,b,"1,234"', "thousands"),
        (",b,1", "no agent"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_come_in(tmp_path, row, said):
    bad, good = parsed(tmp_path, f"agent,task,score\n{row}\nx,a,1\n")
    assert (bad.startswith("scores.csv, line 2"), said in bad, good) == (True, True, ("x", "a", 1))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "no header"),
        ("agent,task,score\n", "no rows"),
        ("agent,task,score,Score\nx,a,1,2", "two columns"),
        ("agent,task,score,baseline\nx,a,1,2", "best and worst"),
        ('agent,task,score\n"x,a,1\nx,b,1\n', "line 2: a quotation mark"),
    ],
)
def test_a_sheet_that_cannot_be_read_is_refused(tmp_path, content, said):
    with pytest.raises(InputError, match=said):
        parsed(tmp_path, content)


def test_raw_scores_are_normalised_by_their_range(cli, tmp_path):
    (tmp_path / "s.csv").write_text(
        "task;model;score;baseline;best;worst\n"
        "error;m;1.000,5;2001;0;Baseline\naccuracy;m;80;70;100;50\nnormalised;m;0,3;;;\n"
    )
    assert cli("import", "scores", "s.csv", "--name", "mine").status == 0
    improvements = column("SELECT normalized_improvement FROM performance ORDER BY task")
    assert improvements == approx([0.2, 0.5, 0.3])
    unknown = "SELECT DISTINCT coalesce(total_tokens, seconds, best_val) FROM cost, performance"
    assert column(unknown) == [None]


def test_importing_twice_adds_nothing_and_a_correction_needs_consent(cli, tmp_path):
    sheet = tmp_path / "s.csv"
    sheet.write_text("agent,task,round,score\nx,a,1,0.1\nx,a,2,0.1\nx,b,,0.2\nx,b,,0.2\n")
    assert cli("import", "scores", sheet).out == "4 added, 0 unchanged\n"
    sheet.write_text("round;agent;task;score\n;x;b;0,2\n;x;b;0,2\n2;x;a;0,3\n1;x;a;0,1\n")
    ran = cli("import", "scores", sheet)
    assert (ran.out, "line 4" in ran.err) == ("0 added, 3 unchanged, 1 skipped\n", True)
    assert cli("import", "scores", sheet, "--replace").status == 0
    assert column("SELECT test_score FROM steps ORDER BY 1") == [0.1, 0.2, 0.2, 0.3]


def test_of_rounds_that_share_a_seed_the_first_counts(cli, tmp_path):
    lines = (f"x,a,{round},7,0.{round}" for round in range(6, 0, -1))
    (tmp_path / "s.csv").write_text("\n".join(["agent,task,round,seed,score", *lines]))
    assert cli("import", "scores", "s.csv").status == 0
    assert column("SELECT [mean_improvement, left_out] FROM leaderboard") == [[0.1, 5]]
