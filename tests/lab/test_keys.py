"""Which values of the environment count as keys, and each way by which one could get out."""

from outside.programs import shell_program, transcript

from fmlbench import open_lab

from model_server import ModelServer
from support import column, write_files

KEY = "sk-0123456789abcdef"


def test_a_key_is_known_by_its_name_and_length(task, tmp_path, monkeypatch):
    names = ["A_KEY", "A_KEY_ID", "a_token", "A_SECRET", "A_PASSWORD", "A_CREDENTIALS"]
    keys = {name: f"twelve-long{number}" for number, name in enumerate(names)}
    others = {
        "SHORT_KEY": "eleven-long",
        "KEY_LAYOUT": "us-international",
        "FILE_CREDENTIALS": str(write_files(tmp_path, {"login.json": ""}) / "login.json"),
    }
    for name, value in (keys | others).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PASTED_KEY", f" {KEY}\r\n")
    with open_lab(task) as lab:
        lab.step({}, idea=" ".join([*keys.values(), KEY, *others.values()]))
    hidden = [f"[key from ${name}]" for name in [*keys, "PASTED_KEY"]]
    assert column("SELECT idea FROM steps") == [" ".join([*hidden, *others.values()])]


def test_a_key_is_replaced_in_the_reason_for_a_rejection(task, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with open_lab(task) as lab:
        lab.reject(f"401 for {KEY}")
    assert column("SELECT reason FROM steps") == ["401 for [key from $MY_KEY]"]


def test_a_reply_that_holds_a_key_reads_as_it_will_on_a_resume(task, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with ModelServer() as server, open_lab(task, model="m", base_url=server.url) as lab:
        server.script = [f"Use {KEY}."]
        reply = lab.ask("Hi")
    assert [reply] == column("SELECT response FROM llm_calls") == ["Use [key from $MY_KEY]."]


def test_a_failing_program_shows_no_key_and_no_part_of_one(task, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    # One line, so long that its middle is cut out, and a cut falls inside a key.
    script = """
        python -c "print('start' + '$MY_KEY' * 2000)"
        echo "refused $MY_KEY" >&2; exit 1
    """
    program = shell_program(tmp_path, script)
    ran = cli("run", task, "command", "--set", f"run={program}", "--set", "env=MY_KEY")
    assert (ran.status, "refused [key from $MY_KEY]" in ran.err) == (1, True), ran.err
    printed = transcript("output")
    assert "shortened" in printed
    for part in ("sk-0", "cdef"):
        assert part not in printed + ran.err


def test_a_sweep_finds_the_run_whose_parameter_holds_a_key(task, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    agent = "DEFAULTS = {'login': ''}\ndef search(lab): pass"
    study = f'tasks = ["toy"]\nagents = ["mine.py"]\nset = {{ login = "{KEY}" }}'
    write_files(tmp_path, {"mine.py": agent, "study.toml": study})
    assert cli("run", task, "mine.py", "--set", f"login={KEY}").status == 0
    (row,) = cli("sweep", "study.toml", "--dry-run", "--no-measure", "--format", "json").json
    assert (row["done"], row["missing"]) == (1, 0)
