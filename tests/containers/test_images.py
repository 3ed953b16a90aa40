"""`[environment] image`: what runs in it, its version, its pulling, and its faults."""

import json
import os
import platform
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache

import psutil
import pytest
from containers import images
from containers.registry import Registry
from outside.programs import edit, shell_program, steps, transcript
from sandbox.test_gpus import NVIDIA_SMI, TRAINING

from fmlbench import FmlbenchError, open_lab
from fmlbench.digests import file_digest
from fmlbench.execution import machine
from fmlbench.task.cache import release_entries
from fmlbench.task.loading import load_task
from fmlbench.task.prepared import prepare_task

from support import (
    FMLBENCH,
    column,
    edit_task,
    model,
    rows,
    scripted_run,
    wait_until,
    write_files,
    write_task,
)

INSIDE = "cat /etc/only-in-the-image"
SCORES = """'echo "{\\"val\\": {\\"score\\": $(cat $FMLBENCH_OUT/score)}}"'"""


def logged(name):
    (started,) = column("SELECT payload::VARCHAR FROM events WHERE type = 'run_started'")
    return json.loads(started)[name]


def version(task):
    return str(prepare_task(load_task(task), "small").version)


@pytest.fixture
def shell_task(tmp_path, image):
    """Makes a task that needs only a shell, and scores what /etc/score in its image says."""

    def make(given):
        task = write_task(tmp_path / "toy")
        edit_task(task, str(image), str(given))
        edit_task(task, "python train.py", "cat /etc/score > $FMLBENCH_OUT/score")
        edit_task(task, '"python private/score.py"', SCORES)
        return task

    return make


@pytest.fixture
def root(tmp_path):
    return write_files(images.shell_root(tmp_path / "root"), {"etc/score": "0.25"})


def test_stages_preparation_and_the_scorer_run_in_the_image(tmp_path, image, monkeypatch, capfd):
    odd = "a,b=c $(false) `false` \" ' \\ $HOME"
    tables = f"""
        [prepare]
        run = "{INSIDE} $FMLBENCH_RAW/own/file > $FMLBENCH_DATA/train"
        [[data]]
        name = "own"
        folder_env = "OWN_DATA"
        [profile.small]
        settings = {{ odd = {json.dumps(odd)} }}
    """
    task = write_task(tmp_path / "toy", stage='data = ["train"]', extra=tables)
    edit_task(task, "python private/score.py", f"{INSIDE} && python private/score.py")
    edit_task(task, "[environment]", '[environment]\npreload = ["decimal"]')
    monkeypatch.setenv("OWN_DATA", str(write_files(tmp_path / "own", {"file": ", and mine"})))
    monkeypatch.setenv("CUDA_HOME", "/usr/local/cuda-of-the-machine")
    look = f"""
        import json, os, socket
        variables = os.environ
        print(open(variables["FMLBENCH_DATA"] + "/train").read())
        print(variables["OF_THE_IMAGE"], variables["LANG"], variables["HOME"])
        assert json.loads(variables["FMLBENCH_SETTINGS"])["odd"] == {odd!r}
        assert "CUDA_HOME" not in variables
        with socket.create_server(("localhost", 0)) as server:  # as torchrun does
            socket.create_connection(server.getsockname())
    """
    (step,) = scripted_run(task, [model(0.6, before=look)]).steps
    assert (step.output, step.score) == ("inside, and mine\nyes C.UTF-8 $TMPDIR\n", 0.6)
    assert logged("task_packages") == {
        "psutil": psutil.__version__,
        "python": platform.python_version(),
    }
    assert logged("task_files")["(image)"] == f"sha256:{file_digest(image)}"
    assert set(column("SELECT warm FROM commands")) == {False}
    assert "Warning" not in capfd.readouterr().err


def test_output_is_seen_while_the_stage_runs(task, tmp_path, store):
    (tmp_path / "signals").mkdir()
    edit_task(task, "[source]", f'[sandbox]\nread = ["{tmp_path}/signals"]\n[source]')
    wait = f"""
        import os, time
        print("halfway", "there")
        while not os.listdir("{tmp_path}/signals"): time.sleep(0.05)
    """

    def answer():
        wait_until(lambda: any("halfway there" in f.read_text() for f in store.rglob("*.output")))
        (tmp_path / "signals/seen").touch()

    with open_lab(task) as lab, ThreadPoolExecutor() as pool:
        pool.submit(answer)
        assert lab.step(model(0.6, before=wait)).status == "ok"


def test_the_machines_gpu_is_passed_in_and_tried_with_the_images_python(
    task, tmp_path, monkeypatch
):
    (write_files(tmp_path, {"bin/nvidia-smi": NVIDIA_SMI}) / "bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(machine, "_machine", cache(machine._machine.__wrapped__))
    ask = f"{TRAINING}\n    import os; os.system('nvidia-smi name')"  # only --nv brings it along
    (step,) = scripted_run(task, [model(0.6, before=ask)]).steps
    assert step.output == "cuda\n0, GPU-1, Stand-in V100\n"
    assert logged("hardware")["gpus"] == ["Stand-in V100"]


@pytest.mark.parametrize("gateway", ["true", "false"])
def test_an_outside_agent_runs_on_the_machine_and_its_steps_in_the_image(
    cli, task, tmp_path, gateway
):
    edit_task(task, "python train.py", f"{INSIDE} && python train.py")
    program = shell_program(tmp_path, f"{INSIDE} {task}/task.toml || echo neither; {edit(0.7)}")
    options = ["--set", f"run={program}", "--set", f"gateway={gateway}", "--steps", 1]
    ran = cli("run", task, "command", *options)
    assert ran.status == 0, ran.err
    assert steps() == [(0, "ok", 0.7)]
    assert "neither" in transcript("output")
    assert "editable" not in transcript("output")
    (run,) = rows("SELECT sandbox, agent_isolation, network FROM runs")
    assert (run["sandbox"], run["agent_isolation"]) == ("apptainer", "sandboxed")
    assert (run["network"] == "gateway") == (gateway == "true")


def test_task_check_and_doctor_know_images(cli, task):
    checked = cli("task", "check", task)
    assert (checked.status, "executed or read: model.py" in checked.out) == (0, True), checked.out
    assert shutil.which("apptainer") in cli("doctor").out


def test_a_checked_out_step_scores_itself_in_the_image(cli, task, tmp_path):
    scripted_run(task, [model(0.6, before="print(open('/etc/only-in-the-image').read())")])
    assert cli("checkout", "latest", tmp_path / "step").status == 0
    done = subprocess.run([tmp_path / "step/run.sh"], capture_output=True, text=True)
    assert "inside" in done.stdout + done.stderr
    assert "0.6" in done.stdout


def test_the_version_follows_the_images_bytes_and_not_its_place(shell_task, root, tmp_path):
    first = images.build(tmp_path / "first.sif", root)
    before = version(shell_task(first))
    moved = shutil.move(first, tmp_path / "toy/moved.sif")
    task = shell_task("moved.sif")
    assert version(task) == before
    with pytest.raises(FmlbenchError, match=r"moved\.sif changed during"), open_lab(task) as lab:
        assert lab.baseline.score == 0.25
        images.build(moved, write_files(root, {"etc/score": "0.75"}))
        lab.step(model(0.6))
    assert version(task) != before
    with pytest.raises(FmlbenchError, match=r"This differs: \(image\)"):
        open_lab(resume=lab.run_id).__enter__()


def test_an_unpacked_image_works_and_each_of_its_files_counts(shell_task, root, tmp_path):
    task = shell_task(images.build(tmp_path / "unpacked", root))
    assert scripted_run(task, []).baseline.score == 0.25
    assert column("SELECT task_version FROM runs") == [version(task)]
    write_files(tmp_path, {"unpacked/etc/score": "0.75"})
    assert scripted_run(task, []).baseline.score == 0.75
    assert len(set(column("SELECT task_version FROM runs"))) == 2


def test_an_image_is_pulled_once_and_known_by_its_digest_in_the_registry(
    cli, shell_task, root, tmp_path, monkeypatch
):
    monkeypatch.setenv("APPTAINER_NO_HTTPS", "1")
    with closing(Registry()) as registry:
        address = f"docker://{registry.address}/toy"
        digest = registry.push(root, "v1", {"PATH": "/usr/bin"})
        missing = cli("task", "setup", shell_task(f"{address}:v2"))
        assert "Could not pull" in missing.err
        assert "manifest unknown" in missing.err
        first = version(shell_task(f"{address}:v1"))
        registry.push(write_files(root, {"etc/score": "0.75"}), "v1", {})
        assert version(shell_task(f"{address}:v1")) == first
        monkeypatch.setenv("FMLBENCH_CACHE", str(tmp_path / "other-cache"))
        assert version(shell_task(f"{address}:v1")) != first
        task = shell_task(f"{address}@{digest}")
        assert first in cli("task", "setup", task).out
    assert scripted_run(task, []).baseline.score == 0.25  # with the registry gone
    assert logged("task_files")["(image)"] == digest
    listed = cli("cache", "list", "--format", "json").json
    assert [each["task"] for each in listed if each["kind"] == "images"] == ["toy"]
    release_entries()
    assert cli("cache", "prune", "--kind", "images").status == 0
    assert not list(tmp_path.glob("other-cache/images/*/image.sif"))


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ("absent.sif", "does not exist. Build it with `apptainer build`"),
        ("private/score.py", "Make a .sif file of it"),
        ("private", "which is no image"),
        ("repo/model.py", "Keep it elsewhere"),
        ("library://a/b", "Fetch any other kind with `apptainer pull`"),
        ('a.sif"\nrequirements = "numpy', "install the packages in it"),
    ],
)
def test_a_bad_image_is_refused_with_the_cure(cli, shell_task, given, told):
    ran = cli("task", "setup", shell_task(given))
    assert (ran.status != 0, told in ran.err) == (True, True), ran.err


@pytest.mark.parametrize(
    ("loss", "told"),
    [
        ("PATH=$WITHOUT_APPTAINER", "conda install -c conda-forge apptainer"),
        ("echo 0 > /proc/sys/user/max_user_namespaces", "user.max_user_namespaces"),
        ("echo 0 > /proc/sys/user/max_net_namespaces", "user.max_net_namespaces"),
        ("mount --bind /dev/null /dev/fuse", "apptainer build --sandbox"),
    ],
)
def test_what_the_machine_lacks_is_named_with_the_cure(task, loss, told, monkeypatch):
    """Each loss is made in namespaces of the test's own, and so reaches nothing else."""
    others = (each for each in os.get_exec_path() if not shutil.which("apptainer", path=each))
    monkeypatch.setenv("WITHOUT_APPTAINER", os.pathsep.join(others))
    apart = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{loss}; exec "$@"', "sh"]
    done = subprocess.run(
        [*apart, *FMLBENCH, "task", "setup", task], capture_output=True, text=True
    )
    assert (done.returncode, told in done.stderr) == (1, True), done.stderr
