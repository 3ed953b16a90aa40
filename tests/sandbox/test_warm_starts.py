"""A warm start is like a cold one to the stage, and leaves nothing for the next."""

import sys
import venv

import psutil
import pytest

from fmlbench import open_lab
from fmlbench.errors import InputError
from fmlbench.task.loading import load_task

from support import column, edit_task, model, scripted_run, wait_until, write_files, write_task

pytestmark = pytest.mark.parametrize("kind_of_start", [None], indirect=True)

STAGES_WARM = "SELECT warm FROM commands WHERE stage <> 'score' ORDER BY step, seq"


def preloading(folder, *modules, **fields):
    return write_task(folder, extra=f"[environment]\npreload = {list(modules)}", **fields)


def with_library(tmp_path, source):
    """A task whose own environment has the module `library`, which it preloads."""
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    write_files(packages, {"library.py": source})
    task = preloading(tmp_path / "toy", "library")
    edit_task(task, "[environment]", f'[environment]\ninterpreter = "{tmp_path}/env"')
    return task


def warm_processes():
    below = psutil.Process().children(recursive=True)
    return [each for each in below if "'warm'" in " ".join(each.cmdline())]


def test_a_stage_cannot_tell_a_warm_start_from_a_cold_one(tmp_path, back_end, monkeypatch):
    task = preloading(tmp_path / "toy", "decimal")
    edit_task(task, "python train.py", "MODE='a b' python -u train.py --size=3 'two words'")
    looks = [
        """
        import __main__, os, resource, signal, sys
        print(sys.argv, sys.path, sys.executable, os.getcwd(), sorted(os.environ.items()))
        print(__main__.__file__, __main__.__spec__, sorted(vars(__main__)), sys.stdin.read())
        print(sorted(os.listdir("/proc/self/fd")), sorted(os.listdir("/dev/shm")))
        print([resource.getrlimit(limit) for limit in range(16)], os.umask(0))
        print(open("/proc/self/oom_score_adj").read(), signal.getsignal(signal.SIGCHLD))
        """,
        "def fail(): raise KeyError('no')\nfail()",
        "not Python",
        "import sys; sys.exit('said')",
        "import sys; sys.exit(3)",
        """
        import atexit, ctypes, threading, time
        unclosed = open("/dev/stdout", "w")
        unclosed.write("left in a buffer")
        atexit.register(print, "at the exit")
        threading.Thread(target=lambda: (time.sleep(0.1), print("a late thread"))).start()
        libc = ctypes.CDLL(None)
        libc.fdopen.restype = ctypes.c_void_p
        libc.fputs(b"left in a buffer of C", ctypes.c_void_p(libc.fdopen(2, b"w")))
        """,
        """
        import multiprocessing, os
        if not os.environ.get("IN_CHILD"):
            os.environ["IN_CHILD"] = "1"
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(abs, [-1]))
        """,
    ]

    def outcomes():
        lab = scripted_run(task, [model(0.6, before=code) for code in looks], sandbox=back_end)
        assert set(column(f"SELECT warm FROM commands {its_steps}", lab.run_id)) == {warm}
        return [(step.status, step.reason, step.output) for step in lab.steps]

    its_steps, warm = "WHERE run_id = ? AND step > 0 AND stage <> 'score'", True
    when_warm = outcomes()
    monkeypatch.setenv("FMLBENCH_WARM_START", "0")
    warm = False
    assert when_warm == outcomes()
    assert [status for status, *_ in when_warm] == ["ok", *["crashed"] * 4, "ok", "ok"]
    assert when_warm[5][2].count("left in a buffer") == 2


def test_a_file_that_a_preloaded_module_holds_is_written_at_the_exit(tmp_path):
    task = with_library(tmp_path, "KEPT = []")
    keep = """
        import library
        library.KEPT.append(open("/dev/stdout", "w"))
        library.KEPT[0].write("left in a buffer, ")
        class Own:
            def __del__(self):
                print("finalised")
        own = Own()
    """
    (step,) = scripted_run(task, [model(0.6, before=keep)]).steps
    assert (step.output, column(STAGES_WARM)) == ("left in a buffer, finalised\n", [True, True])


def test_a_step_leaves_nothing_in_the_warm_process(tmp_path, back_end):
    task = with_library(tmp_path, "import os\nNOTES = []\nIMPORTED_BY = os.urandom(8).hex()")
    look_and_mark = """
        import library, os
        notes = ["/dev/shm/" + library.IMPORTED_BY, os.environ["HOME"] + "/note"]
        print(library.IMPORTED_BY, library.NOTES, os.environ.get("NOTE"), os.get_blocking(0))
        print([os.path.exists(note) for note in notes], os.nice(0))
        library.NOTES.append("held-out data")
        os.environ["NOTE"] = "held-out data"
        os.set_blocking(0, False)
        os.nice(1)
        for note in notes:
            open(note, "w").close()
    """
    first, second = scripted_run(
        task, [model(0.6, before=look_and_mark)] * 2, sandbox=back_end
    ).steps
    assert first.status == "ok", first.output
    assert first.output == second.output


@pytest.mark.parametrize("back_end", ["bubblewrap"], indirect=True)
def test_a_stages_own_program_is_read_only_to_it(tmp_path, back_end):
    look = "import os; print(bool(os.statvfs('/proc/self/exe').f_flag & os.ST_RDONLY))"
    task = preloading(tmp_path / "toy", "decimal")
    (step,) = scripted_run(task, [model(0.6, before=look)], sandbox=back_end).steps
    assert (step.output, column(STAGES_WARM)) == ("True\n", [True, True])


def test_every_stage_has_random_state_of_its_own(tmp_path):
    task = preloading(tmp_path / "toy", "numpy.random", "random", "torch")
    draw = """
        import numpy, random, torch
        print(random.random(), numpy.random.rand(), torch.rand(1).item())
    """
    first, second = scripted_run(task, [model(0.6, before=draw)] * 2).steps
    assert len({*first.output.split(), *second.output.split()}) == 6
    assert all(column(STAGES_WARM))


def test_a_warm_stage_can_use_several_threads(tmp_path):
    task = preloading(tmp_path / "toy", "numpy")
    multiply = "import numpy; ones = numpy.ones((300, 300)); print((ones @ ones).sum())"
    (step,) = scripted_run(task, [model(0.6, before=multiply)], threads=2).steps
    assert (step.output, column(STAGES_WARM)) == ("27000000.0\n", [True, True])


def test_the_candidates_module_wins_over_a_preloaded_one_of_its_name(tmp_path):
    task = preloading(tmp_path / "toy", "decimal", files={"repo/decimal.py": "MINE = 0.7"})
    (step,) = scripted_run(
        task, [{"model.py": "from decimal import MINE as VAL, MINE as TEST"}]
    ).steps
    assert step.score == 0.7


def test_a_later_stages_warm_process_never_meets_what_an_earlier_stage_wrote(tmp_path):
    task = with_library(
        tmp_path, "import os\nFOUND = os.listdir() + os.listdir(os.environ['HOME'])"
    )
    edit_task(task, "[score]", '[[stage]]\nrun = "OTHER=1 python look.py"\n[score]')
    write_files(task, {"repo/look.py": "import library; print(library.FOUND)"})
    plant = model(0.6, before="import os; open(os.environ['HOME'] + '/planted', 'w')")
    scripted_run(task, [])  # with the baseline in the cache, the step is the first to run
    assert scripted_run(task, [plant]).steps[0].output == "[]\n"


@pytest.mark.parametrize(
    ("library", "why"),
    [
        ("import absent", "No module named 'absent'"),
        ("import os; os._exit(1)", "ended Python"),
        ("kept = open(__file__)", "a file or device open"),
        ("import mmap; kept = mmap.mmap(-1, 9)", "shared memory mapped"),
        (
            "import threading, time; threading.Thread(target=time.sleep, args=[99]).start()",
            "a thread running",
        ),
    ],
)
def test_a_library_that_cannot_be_forked_safely_makes_stages_start_cold(
    tmp_path, cli, library, why
):
    ran = cli("run", with_library(tmp_path, library), "random-search", "--steps", 2, "--confirm", 0)
    assert (ran.status, ran.err.count("`python train.py` starts cold")) == (0, 1)
    assert why in ran.err
    assert column(STAGES_WARM) == [False] * 3


def test_a_line_that_needs_the_shell_starts_cold_and_says_so(tmp_path, cli):
    task = preloading(tmp_path / "toy", "decimal")
    edit_task(task, "[score]", '[[stage]]\nrun = "python train.py | cat"\n[score]')
    ran = cli("run", task, "random-search", "--steps", 0, "--confirm", 0)
    assert "`python train.py | cat` starts cold" in ran.err
    assert column(STAGES_WARM) == [True, False]


def test_a_warm_process_that_dies_is_replaced_and_none_outlives_the_run(tmp_path, back_end):
    with open_lab(preloading(tmp_path / "toy", "decimal"), sandbox=back_end) as lab:
        (first,) = warm_processes()
        first.kill()
        wait_until(lambda: first.status() == psutil.STATUS_ZOMBIE)
        assert lab.step(model(0.6)).valid
        (second,) = warm_processes()
    assert column(STAGES_WARM) == [True, True]
    assert not second.is_running()


def test_preloading_changes_no_version_and_keeps_the_interpreter(tmp_path):
    look = model(0.6, before="import sys; print(sys.prefix)")
    cold = scripted_run(write_task(tmp_path / "a/toy"), [look])
    warm = scripted_run(preloading(tmp_path / "b/toy", "decimal"), [look])
    assert warm.steps[0].output == cold.steps[0].output == f"{sys.prefix}\n"
    assert len(column("SELECT DISTINCT task_version FROM runs")) == 1


@pytest.mark.parametrize("warm", [True, False])
def test_preload_variables_are_set_before_the_imports(tmp_path, monkeypatch, warm):
    monkeypatch.setenv("FMLBENCH_WARM_START", str(int(warm)))
    task = with_library(tmp_path, "import os\nLEVEL = os.environ.get('LOG_LEVEL')")
    edit_task(task, "[environment]", '[environment]\npreload_variables = { LOG_LEVEL = "3" }')
    (step,) = scripted_run(task, [model(0.6, before="import library; print(library.LEVEL)")]).steps
    assert (step.output, column(STAGES_WARM)) == ("3\n", [warm, warm])


@pytest.mark.parametrize("preload", ["", 'preload = ["decimal"]'])
def test_preload_variables_change_no_version_and_keep_the_interpreter(tmp_path, preload):
    look = model(0.6, before="import sys; print(sys.prefix)")
    table = f'[environment]\npreload_variables = {{ LOG_LEVEL = "3" }}\n{preload}'
    scripted_run(write_task(tmp_path / "a/toy"), [])
    (step,) = scripted_run(write_task(tmp_path / "b/toy", extra=table), [look]).steps
    assert step.output == f"{sys.prefix}\n"
    assert len(column("SELECT DISTINCT task_version FROM runs")) == 1


@pytest.mark.parametrize("name", ["PYTHONPATH", "HOME", "LD_PRELOAD", "FMLBENCH_SEED", "A=B"])
def test_preload_variables_cannot_set_paths_or_fmlbenchs_own_variables(tmp_path, name):
    table = f'[environment]\npreload_variables = {{ "{name}" = "." }}'
    with pytest.raises(InputError, match="preload_variables"):
        load_task(write_task(tmp_path / "toy", extra=table))
