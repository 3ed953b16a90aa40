"""What a live run tells those who watch it."""

from concurrent.futures import ThreadPoolExecutor

import fmlbench
from fmlbench.store.activity import activities
from fmlbench.store.layout import Store

from model_server import ModelServer, Raw
from support import model, wait_until


def test_a_running_stage_shows_its_output_and_a_call_the_error_that_it_waits_out(
    task, tmp_path, store
):
    go = tmp_path / "go"
    waits = f"import os, time\nprint('epoch 1')\nwhile not os.path.exists('{go}'): time.sleep(0.02)"

    def seen(lab, field):
        return wait_until(
            lambda: [a for a in activities(Store(store), lab.run_id) if getattr(a, field)]
        )[0]

    with ModelServer() as server, ThreadPoolExecutor() as threads:
        options = {"model": "m", "base_url": server.url, "sandbox": "none"}
        with fmlbench.open_lab(task, steps=2, **options) as lab:
            step = threads.submit(lab.step, model(0.6, before=waits))
            stage = seen(lab, "output")
            go.touch()
            assert (stage.step, stage.doing, stage.output) == (1, "stage stage-1", "epoch 1\n")
            assert step.result().valid

            server.answer = lambda _: Raw(429, headers={"retry-after": "0.1"})
            server.script = ["A first reply."]
            lab.ask("Are you there?")
            reply = threads.submit(lab.ask, "And now?")
            call = seen(lab, "problem")
            server.answer = lambda _: "Yes."
            assert (call.step, call.doing, "429" in call.problem) == (2, "a reply from m", True)
            assert reply.result() == "Yes."
            assert activities(Store(store), lab.run_id) == []
    assert list(store.glob("cache/live/*")) == []
