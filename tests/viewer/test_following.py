"""What the pages hold after the store has changed, without a browser."""

from contextlib import closing

import pytest
from studies import DEFAULTS, write_run

from fmlbench.events import RunStarted, StepEnded, StepStarted
from fmlbench.store.activity import Announcer
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.terminal import logger
from fmlbench.viewer.pages import Pages
from fmlbench.viewer.reader import Reader


@pytest.fixture
def pages(store, monkeypatch):
    monkeypatch.setattr(logger, "handlers", list(logger.handlers))  # a reader adds its own
    return Pages(Reader(Store.open(store)))


def test_a_compared_run_is_followed_under_the_start_of_its_id(pages, store):
    finished = write_run([0.5])
    with closing(Journal(Store.open(store))) as journal:
        journal.append(RunStarted(**DEFAULTS), StepStarted(step=0))
        asked = {"a": finished, "b": journal.run_id[:-1]}
        pages.compare(asked)
        journal.append(StepEnded(step=0, status="ok", val_score=0.25))
        before = pages.compare(asked)
        assert before.contents()["sides"][1].step.row.val_score == 0.25
        with Announcer(Store.open(store), journal.run_id).doing(1, "stage train"):
            assert pages.compare(asked).also != before.also


def test_a_run_stays_marked_as_extended_when_its_log_is_touched(pages, store):
    first = write_run([0.5])
    longer = write_run([0.5, 0.6], extended_from=first)
    pages.runs({})
    (store / f"runs/{first}.jsonl").touch()
    assert pages.runs({}).look.runs[first].extended_by == longer
