import contextlib
import signal

import pytest

from fmlbench import open_lab

from support import column, model, write_files

ENDING = "SELECT status || ': ' || stop_reason FROM runs"
SIGNALS = [("SIGINT", "ctrl_c"), ("SIGTERM", "terminated")]

# As pydantic does, when the signal comes while the OpenAI SDK is imported.
AGENT = """\
import os, signal, sys

def search(lab):
    lab.step({{"model.py": "VAL = TEST = 0.6"}})
    if not os.path.exists("signalled"):
        open("signalled", "w").close()
        try:
            signal.raise_signal(signal.{name})
        except KeyboardInterrupt:
            pass
        {then}
    lab.step({{"model.py": "VAL = TEST = 0.7"}})
"""


@pytest.mark.parametrize("then", ["raise ValueError('a bad schema')", "sys.exit(1)"])
@pytest.mark.parametrize(("name", "reason"), SIGNALS)
def test_a_signal_that_becomes_an_error_still_interrupts(task, cli, tmp_path, name, reason, then):
    write_files(tmp_path, {"agent.py": AGENT.format(name=name, then=then)})
    assert cli("run", task, "agent.py", "--steps", 2).status == 130
    assert column(ENDING) == [f"interrupted: {reason}"]
    assert cli("resume", "latest").status == 0
    assert column("SELECT val_score FROM steps ORDER BY step") == [0.6, 0.7]


def test_a_program_may_catch_ctrl_c_and_go_on_to_an_error_of_its_own(task):
    with pytest.raises(ValueError, match="its own"), open_lab(task, steps=1) as lab:
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        assert lab.step(model(0.6)).score == 0.6
        raise ValueError("its own")
    assert column(ENDING) == ["failed: agent_error"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
