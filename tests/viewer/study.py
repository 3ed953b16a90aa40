"""The runs that the viewer's tests look at."""

from playwright.sync_api import expect
from studies import write_log, write_run

from fmlbench import open_lab
from fmlbench.events import AgentActed, ModelCalled, RunPlanned

from model_server import ModelServer, Say
from support import model, write_task

HOSTILE = "=1+1 </script></textarea><img src=x onerror=alert(1)> {{ 1 }} '\"><b>&amp;"
SWEEP = {"study": "final", "model": "m", "steps_assigned": 2, "params": {}}
REPLY = f"Raise it. {HOSTILE}\n```python\nVAL = '<i>'\n```"

expect.set_options(timeout=60_000)


def write_the_study(folder):
    """A sweep in which `sprinter` leads after one step and `stayer` after two, and a real run."""
    runs, plan = {}, []
    for agent, scores in {"sprinter": [0.5, 0.5], "stayer": [0.2, 0.8]}.items():
        for seed in (0, 1):
            paid = [
                ModelCalled(step=step, input_tokens=90, output_tokens=10, cost_usd=0.25)
                for step in (1, 2)
            ]
            acted = AgentActed(step=1, kind="command", command="ls -l", exit_code=2, response="no")
            code = ["RATE = 0\n", "RATE = 1\n", f"RATE = {scores[1]}\n"]
            own = [score + seed / 10 for score in scores]
            runs[agent] = write_run(
                own, code=code, agent=agent, seed=seed, extra=[*paid, acted], **SWEEP
            )
        cell = {"task": "t", "profile": "small", "feedback": "val", "agent": agent} | SWEEP
        plan += [RunPlanned(seed=seed, round=seed, **cell) for seed in (0, 1, 2)]
    write_log(*plan)

    task = write_task(folder / "toy")
    with ModelServer() as server:
        server.script = [Say(REPLY, calls=[("grep", {"pattern": "VAL"})])]
        with open_lab(task, agent=HOSTILE, model="local", base_url=server.url, steps=4) as lab:
            lab.ask([{"role": "user", "content": "What next?\n" + "context\n" * 30}])
            printing = f"print({HOSTILE!r}); print('\\x1b[31m10%\\r100%\\x1b[0m')"
            first = lab.step(model(0.7, 0.6, before=printing), idea=f"{HOSTILE}\u202e\u200b")
            lab.step(model(0.9, 0.8, before=printing), first, idea="higher")
            lab.step(model(0, before="print('x\\n' * 60_000); raise ValueError('shapes differ')"))
            lab.step({"<img src=x>": ""})
    return runs | {"real": lab.run_id}
