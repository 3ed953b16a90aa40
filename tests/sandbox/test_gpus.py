"""GPUs, against stand-ins for nvidia-smi, for torch and for the driver's devices."""

import json
import os
import subprocess
import venv
from functools import cache

import pytest

from fmlbench.execution import gpus, machine
from fmlbench.execution.access import kernel_settings_are_writable
from fmlbench.task.loading import load_task
from fmlbench.task.prepared import prepare_task

from support import FMLBENCH, column, edit_task, model, scripted_run, write_files, write_task

cold_only = pytest.mark.parametrize("kind_of_start", [None], indirect=True)

NVIDIA_SMI = """\
#!/bin/sh
case "$1" in
    *name) echo "0, GPU-1, Stand-in V100" ;;
    *) echo "| NVIDIA-SMI 550.54.15   Driver Version: 550.54.15   CUDA Version: 12.4 |" ;;
esac
"""
TORCH = """\
import os
from types import SimpleNamespace as _

__version__, version = "2.13.0", _(cuda={cuda!r})
cuda = _(
    is_available=lambda: os.environ.get("CUDA_VISIBLE_DEVICES") != "",
    device_count=lambda: 1,
    get_device_name=lambda number: "Stand-in V100",
)

class ones:
    def __init__(self, *shape, device):
        if device == "cuda":
            {on_the_gpu}
    __matmul__ = sum = item = lambda self, *other: self
"""
JAX = """\
import torch
from types import SimpleNamespace as _

__version__, numpy = "0.6", _(ones=lambda shape: torch.ones(device="cpu"))
devices = lambda: [_(device_kind="Stand-in V100", platform="gpu")]
"""
TRAINING = """
    import torch
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.ones(3, device=device)
    print(device)
"""
NO_KERNEL = "raise RuntimeError('CUDA error: no kernel image is available for execution')"


@pytest.fixture
def gpu_task(tmp_path, monkeypatch):
    """Makes a task whose torch does something on the GPU, on a machine that lists one."""
    (write_files(tmp_path, {"bin/nvidia-smi": NVIDIA_SMI}) / "bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(machine, "_machine", cache(machine._machine.__wrapped__))

    def make(on_the_gpu="pass", cuda="12.6"):
        venv.create(tmp_path / "env", symlinks=True)
        (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
        write_files(packages, {"torch.py": TORCH.format(on_the_gpu=on_the_gpu, cuda=cuda)})
        baseline = {"repo/model.py": model(0.5, before=TRAINING)["model.py"]}
        task = write_task(tmp_path / "toy", files=baseline, extra="[profile.full]\n")
        if "[environment]" not in (task / "task.toml").read_text():
            edit_task(task, "[source]", "[environment]\n[source]")
        edit_task(task, "[environment]", f'[environment]\ninterpreter = "{tmp_path}/env"')
        return task

    return make


def device_and_hardware():
    (device,) = column("SELECT stdout FROM commands WHERE stage <> 'score'")
    return device.strip(), json.loads(*column("SELECT hardware::VARCHAR FROM runs"))


def test_a_gpu_that_works_is_used_and_logged(gpu_task, back_end, monkeypatch):
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
    lab = scripted_run(gpu_task("os.environ['HSA_OVERRIDE_GFX_VERSION']"), [], sandbox=back_end)
    device, hardware = device_and_hardware()
    assert (device, hardware["gpus"]) == ("cuda", ["Stand-in V100"])
    assert (lab.task.gpus, "gpu_problem" in hardware) == (("Stand-in V100",), False)


def test_a_card_that_the_build_lacks_is_hidden_from_every_command(gpu_task, back_end):
    task = gpu_task(NO_KERNEL)
    trusted = "python -c 'import torch; assert not torch.cuda.is_available()'"
    edit_task(
        task, '[score]\nrun = "', f'[prepare]\nrun = "{trusted}"\n[score]\nrun = "{trusted} && '
    )
    lab = scripted_run(task, [], sandbox=back_end)
    device, hardware = device_and_hardware()
    assert (device, hardware["gpus"], lab.task.gpus) == ("cpu", [], ())
    assert hardware["unused_gpus"] == ["Stand-in V100"]
    assert "has no code for this card" in hardware["gpu_problem"]


@cold_only
@pytest.mark.parametrize(
    ("on_the_gpu", "cuda", "told"),
    [
        (
            "raise RuntimeError",
            "13.0",
            "CUDA 13.0, and the driver supports only CUDA 12.4",
        ),
        ("os.abort()", "12.6", "Python was killed by SIGABRT"),
        ("os.kill(os.getpid(), 9)", "12.6", "Python was killed by SIGKILL"),
        ("open('{tmp_path}/bin/nvidia-smi')", "12.6", "libraries in FMLBENCH_SANDBOX_READ"),
        ("pass", None, "is a build for the CPU"),
    ],
)
def test_full_says_first_why_the_gpu_is_not_used(gpu_task, tmp_path, cli, on_the_gpu, cuda, told):
    task = gpu_task(on_the_gpu.format(tmp_path=tmp_path), cuda)
    ran = cli("run", task, "random-search", "--steps=0", "--profile=full")
    before_the_baseline = ran.err.partition("Measuring the baseline")[0]
    assert (ran.status, told in before_the_baseline) == (0, True), ran.err
    assert "may take days" in before_the_baseline
    assert device_and_hardware()[1]["gpus"] == []


@cold_only
@pytest.mark.parametrize(
    "failure", ["raise RuntimeError('out of memory')", "os.write(2, b'out of memory'); os.abort()"]
)
def test_a_busy_gpu_stops_the_run_until_it_is_free(gpu_task, tmp_path, cli, failure):
    task = gpu_task(f"if os.path.exists(__file__ + '.busy'): {failure}")
    busy = next(tmp_path.glob("env/lib/*/site-packages")) / "torch.py.busy"
    busy.touch()
    ran = cli("run", task, "random-search", "--steps=0")
    assert (ran.status != 0, "it is full or taken" in ran.err) == (True, True), ran.err
    assert not column("SELECT seq FROM commands")
    busy.unlink()
    assert scripted_run(task, []).task.gpus == ("Stand-in V100",)


@cold_only
@pytest.mark.parametrize(
    ("cuda", "code", "preload", "is_used"),
    [
        ("12.6", "import torch", [], False),
        (None, "import torch", [], False),
        ("12.6", "import jax", [], True),
        (None, "import jax, torch", [], True),
        ("12.6", "import jax, torch", [], False),
        ("12.6", "import jax, torch", ["jax"], True),
        (None, "import jax, torch", ["torch"], False),
    ],
)
def test_the_tasks_own_library_decides(gpu_task, tmp_path, cuda, code, preload, is_used):
    """Its JAX works on the GPU, and its torch fails there or is a build for the CPU."""
    task = write_files(gpu_task(NO_KERNEL, cuda), {"repo/model.py": code})
    write_files(next(tmp_path.glob("env/lib/*/site-packages")), {"jax.py": JAX})
    edit_task(task, "[environment]", f"[environment]\npreload = {preload}")
    trial = prepare_task(load_task(task), "small").gpu("none", tmp_path / "store")
    assert (bool(trial.gpus), bool(trial.problem)) == (is_used, not is_used)


@cold_only
def test_doctor_tries_the_gpu(gpu_task, cli):
    (line,) = (line for line in cli("doctor").out.splitlines() if " gpu " in line)
    assert line.startswith("note")
    assert "Stand-in V100 is not used by fmlbench's own Python: torch 2." in line
    assert "ok       gpu       Stand-in V100: works with torch" in cli("doctor", gpu_task()).out


@cold_only
def test_without_a_gpu_nothing_is_tried_and_full_says_so(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(gpus, "_operation", lambda _: pytest.fail("it was tried"))
    task = write_task(tmp_path / "toy", extra="[profile.full]\n")
    ran = cli("run", task, "random-search", "--steps=0", "--profile=full")
    assert (ran.status, ran.err.startswith("Warning: there is no GPU here")) == (0, True), ran.err


@cold_only
@pytest.mark.parametrize("back_end", ["landlock"], indirect=True)
@pytest.mark.parametrize("line", ["python train.py", "python train.py && true"])
def test_under_landlock_cuda_may_name_its_threads_or_the_cure_is_named(gpu_task, back_end, line):
    task = gpu_task("open(f'/proc/self/task/{os.getpid()}/comm', 'w').write('cuda')")
    edit_task(task, "python train.py", line)
    with_devices = ["bwrap", "--bind", "/", "/", "--dev", "/dev", "--dir", "/dev/nvidia-caps"]
    if subprocess.run([*with_devices, "true"]).returncode:
        pytest.skip("needs bubblewrap, for a /dev of its own")
    run = ["run", task, "random-search", "--steps=0", "--sandbox", back_end]
    subprocess.run([*with_devices, *FMLBENCH, *run], check=True)
    device, hardware = device_and_hardware()
    if kernel_settings_are_writable() and "&&" in line:
        assert (device, "Install bubblewrap" in hardware["gpu_problem"]) == ("cpu", True)
    else:
        assert device == "cuda"
