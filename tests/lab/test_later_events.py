"""Events may gain fields, and the logs that lack those still read."""

import pytest

from fmlbench import open_lab
from fmlbench.events import EVENT_TYPES, StepStarted

from support import model


def test_a_run_resumes_after_an_event_has_gained_a_field_with_a_default(task, monkeypatch):
    with pytest.raises(KeyboardInterrupt), open_lab(task, sandbox="none") as lab:
        lab.step(model(0.6))
        raise KeyboardInterrupt

    class LaterStepStarted(StepStarted):
        retries: int = 0

    monkeypatch.setitem(EVENT_TYPES, "step_started", LaterStepStarted)
    with open_lab(resume="latest") as lab:
        assert [step.score for step in lab.steps] == [0.6]


def test_no_field_could_mistake_a_logged_none_for_its_default():
    """A row leaves its nulls out, so a field that may be None must default to it."""
    for kind in EVENT_TYPES.values():
        for name, described in kind.model_json_schema()["properties"].items():
            if {"type": "null"} in described.get("anyOf", ()):
                assert described.get("default") is None, (kind, name)
