"""The commands that the bench disturbs. Each function writes its files, and returns a Scenario."""

import hashlib
import io
import json
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import tomli_w
from outside.programs import stand_in

from fmlbench.agents.loading.registry import find_agent

from model_server import Raw, shell_task
from support import edit_task, write_files, write_task

STRATEGIES = (
    *("adaptive-search", "ai-scientist", "ai-scientist-v2", "aide", "aira", "autoresearch"),
    *("breadth", "fm-agent", "openevolve", "placebo", "random-search"),
)
# The stand-in for each, and its model.
OUTSIDE_AGENTS = {
    "command": ("caller", "openai/gpt-5.4"),
    "claude-code": ("claude", "anthropic/claude-sonnet-4-5"),
    "codex": ("codex", "openai/gpt-5.4"),
    "mini-swe-agent": ("mini", "openai/gpt-5.4"),
    "weco": ("weco", "openai/gpt-5.4"),
}
# So that short runs reach each part of their search.
_SETTINGS = {
    "adaptive-search": ["window=2", "min_slope=1"],
    "ai-scientist": ["num_ideas=8"],
    "fm-agent": ["cold_start=4"],
    "openevolve": ["migration_interval=1"],
}


@dataclass
class Scenario:
    command: list
    before: list | None = None  # makes the run that the command is about, and is not disturbed
    is_resumed: bool = True  # with `resume`, once it has a run; otherwise it is typed again
    calls_at_once: int = 1
    builds: bool = False  # its work is in the cache, not in the log
    # An outside program is not replayed. It begins a new conversation, for which this gives it
    # variables, by the number of the attempt and the steps that have ended.
    brief: Callable[[int, int], dict] | None = None
    is_repeatable: bool = True


def strategy(name, folder, model, steps):
    task = (write_task if name == "placebo" else shell_task)(folder / "toy")
    options = [f"--set={setting}" for setting in _SETTINGS.get(name, ())]
    if find_agent(name).uses_model:
        options += model.options
    workers = 2 if name == "ai-scientist-v2" else 1
    options += ["--steps", steps, "--confirm", 2, "--workers", workers]
    return Scenario(["run", task, name, *options])


def outside_agent(name, gateway, folder, model, steps):
    source, model_name = OUTSIDE_AGENTS[name]
    program, plan = stand_in(folder / "program", source), folder / "program/plan.json"
    settings = [f"program={program}", "env=SCRIPT"]
    if name == "command":
        settings = [f"run={program} {plan}", f"read={plan}"]
    options = [f"--set={setting}" for setting in [*settings, f"gateway={json.dumps(gateway)}"]]
    options += ["--model", model_name, "--steps", steps, "--confirm", 0]
    if name != "weco":  # which names no server
        options += ["--base-url", model.url]

    def brief(attempt, ended):
        turns = []
        for step in range(ended + 1, steps + 1):
            if name == "command" and gateway:
                said = [{"role": "user", "content": f"Step {step} of attempt {attempt}?"}]
                body = {"model": "gpt-5.4", "messages": said}
                turns.append({"path": "chat/completions", "body": body})
            code = f"VAL=0.{step * 37 % 100}1\\nRISK=0.{step % 7}\\n"
            turns.append({"shell": f"printf '{code}' > model.py; evaluate 'idea {step}'"})
        plan.write_text(json.dumps(turns))
        return {"SCRIPT": json.dumps(turns)}

    task = (write_task if name == "weco" else shell_task)(folder / "toy")
    # Weco searches anew from the best step, so its steps are not those of an undisturbed run.
    return Scenario(["run", task, name, *options], brief=brief, is_repeatable=name != "weco")


def sweep(folder, model, steps):
    shell_task(folder / "toy")
    entries = [{"agent": "aide", "model": "local-model", "base_url": model.url}]
    entries.append({"agent": "random-search"})
    study = {"tasks": ["toy"], "steps": steps // 2, "rounds": 2, "confirm": 2, "entry": entries}
    write_files(folder, {"study.toml": tomli_w.dumps(study)})
    command = ["sweep", folder / "study.toml", "--jobs", 2]
    return Scenario(command, is_resumed=False, calls_at_once=2)


def confirmation_in_a_run(folder, model, steps):
    return Scenario([*_short_run(folder, model, 3), "--confirm", steps])


def confirmation(which, folder, model, steps):
    command = ["confirm", which, "--seeds", steps]
    return Scenario(command, _short_run(folder, model, 3), is_resumed=False)


def extend(folder, model, steps):
    return Scenario(["extend", "latest", "--steps", 3 + steps], _short_run(folder, model, 3))


def fork(folder, model, steps):
    command = ["fork", "latest", "--step", 2, "--steps", 2 + steps, "--agent", "aira"]
    return Scenario(command, _short_run(folder, model, 3))


def rescore(folder, model, steps):
    changed = shell_task(folder / "changed/toy")
    edit_task(changed, ". ./train.sh", ". ./train.sh; echo 1 >> $FMLBENCH_OUT/val")
    before = [*_short_run(folder, model, steps), "--confirm", 0]
    return Scenario(["rescore", "latest", "--task", changed], before)


def _short_run(folder, model, steps):
    return ["run", shell_task(folder / "toy"), "aide", *model.options, "--steps", steps]


def set_up(folder, model, steps):
    """Its score depends on every byte of its package and of its data."""
    raw, wheel = bytes(range(256)) * 4096, "tiny-1-py3-none-any.whl"
    link = Raw(200, f'<a href="/{wheel}">{wheel}</a>', {"content-type": "text/html"})
    model.pages |= {"/raw": Raw(200, raw), "/simple/tiny/": link, f"/{wheel}": Raw(200, _wheel())}
    data = {"name": "raw", "url": f"{model.address}/raw", "sha256": hashlib.sha256(raw).hexdigest()}
    declared = {
        "environment": {"python": "{}.{}".format(*sys.version_info), "requirements": ["tiny"]},
        "prepare": {"run": "cd $FMLBENCH_DATA; mkdir parts; split -b 50k $FMLBENCH_RAW/raw parts/"},
    }
    train = (
        "import json, os, pathlib, zlib, model, tiny\n"
        "parts = sorted(pathlib.Path(os.environ['FMLBENCH_DATA']).glob('parts/*'))\n"
        "read = b''.join(path.read_bytes() for path in parts) + getattr(tiny, 'TEXT', b'')\n"
        "score = model.VAL * zlib.crc32(read) / 2**32\n"
        "with open(os.environ['FMLBENCH_OUT'] + '/result.json', 'w') as file:\n"
        "    json.dump({'val': score, 'test': score}, file)\n"
    )
    extra = f"{tomli_w.dumps(declared)}\n[[data]]\n{tomli_w.dumps(data)}"
    files = {"repo/train.py": train}
    task = write_task(folder / "toy", files=files, stage='data = ["parts"]', extra=extra)
    return Scenario(["run", task, "random-search", "--steps", 1], builds=True)


def _wheel():
    files = {
        "tiny.py": "TEXT = b'installed'\n",
        "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
        "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tiny-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


# By kind and name.
SCENARIOS = {
    "sweeps": {"sweep": sweep},
    "set-up": {"set-up": set_up},
    "strategies": {name: partial(strategy, name) for name in STRATEGIES},
    "outside agents": {
        f"{name} {where}": partial(outside_agent, name, where == "behind the gateway")
        for name in OUTSIDE_AGENTS
        for where in ("behind the gateway", "with the network")
    },
    "confirmation": {
        "run --confirm": confirmation_in_a_run,
        "confirm latest": partial(confirmation, "latest"),
        "confirm --all": partial(confirmation, "--all"),
    },
    "derived runs": {"extend": extend, "fork": fork, "rescore": rescore},
}
