import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from outside.programs import ending, steps

from fmlbench import BenchmarkExecutor, FmlbenchError

from support import column, edit_task, model, write_files, write_task


def test_a_program_in_the_official_style(task):
    executor = BenchmarkExecutor(task, agent="mine", steps=4)
    folder = Path(executor.setup_workspace())
    write_files(folder, model(0.7, test=0.123))
    first = executor.run_experiment(1)
    assert (first["success"], first["results"], first["error"]) == (True, {"score": 0.7}, None)
    assert "0.123" not in str(first)
    write_files(folder, {"model.py": "1 / 0"})
    assert "ZeroDivisionError" in executor.run_experiment(2)["error"]
    executor.restore(1)
    write_files(folder, {"train.py": ""})
    assert "'train.py' is protected" in executor.run_experiment(3)["error"]
    executor.restore(executor.lab.best)
    write_files(folder, {"extra/a.py": "A = 1\n"})
    assert executor.run_experiment(4, idea="a helper")["step"] == 4
    executor.cleanup()
    assert steps() == [(0, "ok", 0.7), (1, "crashed", None), (1, "rejected", None), (1, "ok", 0.7)]
    assert column("SELECT idea FROM steps ORDER BY step") == ["run 1", "run 2", "run 3", "a helper"]
    assert ending() == ("finished", "steps")
    assert not folder.exists()
    with pytest.raises(FmlbenchError, match="cleaned up"):
        executor.run_experiment(5)


def test_an_interrupted_run_resumes_and_ends_with_its_budget(task):
    executor = BenchmarkExecutor(task, steps=2)
    with pytest.raises(KeyboardInterrupt):
        try:
            write_files(Path(executor.repo_dir), model(0.3))
            executor.run_experiment(1)
            raise KeyboardInterrupt
        finally:
            executor.cleanup()
    assert ending() == ("interrupted", "ctrl_c")
    with BenchmarkExecutor(resume="latest") as executor:
        for run_id in range(2, 9):
            executor.run_experiment(run_id)
    assert steps() == [(0, "ok", 0.3), (1, "ok", 0.3)]
    assert ending() == ("finished", "steps")


def test_a_step_holds_exactly_the_editable_text_in_the_folder(tmp_path, cases):
    task = write_task(tmp_path / "toy", files={"repo/table.bin": b"\xff"})
    os.symlink("model.py", task / "repo" / "alias.py")
    edit_task(task, "python train.py", "grep -qs 0.5 alias.py && python train.py")
    editable = ["model.py", "extra/a.py", "extra/ü b.py"]
    scratch = ["notes.txt", "extra/__pycache__/a.py", ".git/HEAD"]
    texts = st.sampled_from(["", "\ufeffA = 1\r\n", "# é\n\x0c", "\0"]) | st.none()

    with BenchmarkExecutor(task, steps=100, sandbox="none") as executor:
        folder = Path(executor.repo_dir)

        @given(st.dictionaries(st.sampled_from(editable + scratch), texts))
        def check(changes):
            for path, text in changes.items():
                (folder / path).unlink(missing_ok=True)
                write_files(folder, {} if text is None else {path: text})
            assert executor.run_experiment()["status"] != "rejected"
            present = [path for path in editable if (folder / path).exists()]
            expected = {path: (folder / path).read_bytes().decode() for path in present}
            step = executor.lab.steps[-1]
            cases(edited=step.files != step.parent.files, scratch=changes.keys() & set(scratch))
            assert step.files == expected

        check()
