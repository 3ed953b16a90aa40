"""A user's agent is known by what it does."""

import pytest

from fmlbench.agents.loading.registry import find_agent

from support import column, rows, write_files

IDLE = "def search(lab):\n    pass\n"
SCORING = "def search(lab):\n    lab.step({'model.py': f'VAL = TEST = {VALUE}'})\n"
HERE = "from pathlib import Path\nHERE = Path(__file__).parent\n"


@pytest.fixture
def changes_identity(tmp_path):
    """Whether the agent mine.py is another one after `edit`."""

    def changes(files, edit, agent="mine.py"):
        write_files(tmp_path, files)
        before = find_agent(agent).identity
        write_files(tmp_path, edit)
        return find_agent(agent).identity.hash != before.hash

    return changes


@pytest.mark.parametrize(
    ("edited", "counts"),
    [
        ("# A remark.\nX = [1,\n     2]  # another\n", False),
        ("X = ([1, 0x2,])\r\n", False),
        ("X = [1, 3]\n", True),
        ("X = [1, 2.0]\n", True),
        ("X = [[1], 2]\n", True),
        ('"""A docstring, which a library may send as a prompt."""\nX = [1, 2]\n', True),
    ],
)
@pytest.mark.parametrize("file", ["mine.py", "helper.py"])
def test_comments_and_layout_do_not_count(changes_identity, file, edited, counts):
    rest = {"mine.py": f"import helper\n{IDLE}", "helper.py": ""}
    before = rest | {file: "X = [1, 2]\n" + rest[file]}
    assert changes_identity(before, {file: edited + rest[file]}) == counts


@pytest.mark.parametrize(
    ("code", "file", "counts"),
    [
        ("(HERE / 'prompt.md').read_text()", "prompt.md", True),
        ("open('prompts/a.txt').read()", "prompts/a.txt", True),
        ("open(f'{HERE}/prompt.md')", "prompt.md", True),
        ("HERE / 'prompts' / 'a.txt'", "prompts/a.txt", True),
        ("HERE / 'prompts' / f'{lab.model}.txt'", "prompts/a.txt", True),
        ("open(f'prompts/{lab.model}.txt')", "prompts/a.txt", True),
        ("HERE / 'prompts' / 'a.txt'", "prompts/b.txt", False),
        ("pass  # prompt.md", "prompt.md", False),
        ("lab.params['results']", "results/a.csv", False),
        ("open('notes.txt', 'a')", "notes.txt", False),
        ("(HERE / 'seen.json').write_text('')", "seen.json", False),
        ("out = HERE / 'out' / 'a.csv'; out.open(mode='w')", "out/a.csv", False),
        ("text = (HERE / 'prompt.md').read_text(); save(lab.ask(text))", "prompt.md", True),
        ("ideas = open('ideas.txt').readlines(); ideas.remove(ideas[0])", "ideas.txt", True),
        ("open('a.md'); open(f'out/{lab.run_id}/a.md', 'w')", "a.md", True),
        ("open('a.md'); open(f'out/{lab.run_id}/a.md', 'w')", "out/x/a.md", False),
        ("FOLDER = 'prompts'; os.path.join(HERE, FOLDER, 'a.txt')", "prompts/a.txt", True),
        ("FOLDER = HERE / 'prompts'; FOLDER / 'a.txt'", "prompts/b.txt", False),
        ("FOLDER = HERE / 'prompts'; FOLDER / lab.model", "prompts/b.txt", True),
        (f"open('key_ideas.md'); '{'模' * 100}'", "key_ideas.md", True),
        ("open('.env')", ".env", False),
        ("open('openai_key.txt')", "openai_key.txt", False),
        ("open('tokenizer.json')", "tokenizer.json", True),
    ],
)
def test_a_file_counts_if_the_source_names_it_and_does_not_write_it(
    changes_identity, code, file, counts
):
    agent = f"{HERE}def save(path):\n    open(path, 'w')\ndef search(lab):\n    {code}\n"
    files = {"mine.py": agent, "prompts/a.txt": "", file: "one"}
    assert changes_identity(files, {file: "two"}) == counts


def test_an_empty_marker_file_does_not_count(changes_identity):
    agent = "import os\ndef search(lab):\n    os.path.exists('stop')\n"
    assert not changes_identity({"mine.py": agent}, {"stop": ""})


def test_a_package_on_the_path_counts_as_far_as_it_is_imported(
    changes_identity, tmp_path, monkeypatch
):
    files = {"agent/mine.py": "def search(lab):\n    from lib_of_mine import used\n"}
    files |= {f"path/lib_of_mine/{name}.py": "" for name in ("__init__", "used", "unused")}
    monkeypatch.syspath_prepend(write_files(tmp_path, files) / "path")
    for name, counts in {"used": True, "__init__": True, "unused": False}.items():
        edit = {f"path/lib_of_mine/{name}.py": "X = 1"}
        assert changes_identity(files, edit, "agent/mine.py") == counts, name


def test_a_module_that_is_imported_by_name_counts(changes_identity):
    agent = "import importlib\ndef search(lab):\n    importlib.import_module(f'ways.{lab.model}')\n"
    assert changes_identity({"mine.py": agent, "ways/a.py": ""}, {"ways/a.py": "X = 1"})


def test_an_agent_may_be_a_package_however_it_is_named(task, tmp_path, cli, monkeypatch):
    package = {
        "searches/__init__.py": "from .greedy import search\n",
        "searches/greedy.py": f"from .tools.values import VALUE\n{SCORING}",
        "searches/tools/__init__.py": "",
        "searches/tools/values.py": f"{HERE}VALUE = (HERE / 'value.txt').read_text()\n",
        "searches/tools/value.txt": "0.75",
    }
    write_files(tmp_path, package)
    for seed, agent in enumerate(["searches/greedy.py", "searches.greedy:search"]):
        ran = cli("run", task, agent, "--rounds", 2, "--seed", 2 * seed, "--sandbox", "none")
        assert ran.status == 0, ran.err
    assert column("SELECT val_score FROM steps") == [0.75] * 4
    assert rows("SELECT agent, rounds FROM leaderboard") == [{"agent": "greedy", "rounds": 4}]
    assert set(column("SELECT path FROM agent_files")) == package.keys()
    assert "There is no module searches.absent" in cli("run", task, "searches.absent:search").err


def test_an_entry_point_is_known_by_its_package(changes_identity, tmp_path, monkeypatch):
    files = {
        "site-packages/plug-1.dist-info/METADATA": "Name: plug\nVersion: 1\n",
        "site-packages/plug-1.dist-info/entry_points.txt": "[fmlbench.agents]\nplug=plug.a:search",
        "site-packages/plug/__init__.py": "",
        "site-packages/plug/a.py": f"from plug import b\nimport other_library\n{IDLE}",
        "site-packages/plug/b.py": "",
        "site-packages/other_library.py": "",
    }
    monkeypatch.syspath_prepend(write_files(tmp_path, files) / "site-packages")
    assert changes_identity(files, {"site-packages/plug/b.py": "X = 1"}, "plug")
    assert not changes_identity(files, {"site-packages/other_library.py": "X = 1"}, "plug")


def test_two_agents_in_a_sweep_each_have_their_own_modules(task, tmp_path, cli):
    agent = (
        "import config\nDEFAULTS = {'value': config.VALUE}\n"
        "def check(options):\n    import config\n"
        "    assert options.params['value'] == config.VALUE\n"
        "def search(lab):\n"
        "    lab.step({'model.py': f'VAL = {lab.params[\"value\"]}; TEST = {config.VALUE}'})\n"
    )
    files = {"a/one.py": agent, "a/config.py": "VALUE = 0.6", "config.py": "VALUE = 0.1"}
    files |= {"b/two.py": agent, "b/config.py": "VALUE = 0.7"}
    study = 'tasks = ["toy"]\nagents = ["a/one.py", "b/two.py"]\nsteps = 1\nsandbox = "none"\n'
    write_files(tmp_path, files | {"study.toml": study})
    ran = cli("sweep", "study.toml")
    assert ran.status == 0, ran.err
    scores = "SELECT [val_score, test_score] FROM runs JOIN steps USING (run_id) ORDER BY agent"
    assert column(scores) == [[0.6, 0.6], [0.7, 0.7]]


def test_an_agent_named_like_a_library_still_imports_that_library(task, tmp_path, cli):
    write_files(
        tmp_path, {"psutil.py": f"import psutil\nVALUE = psutil.STATUS_DEAD and 1\n{SCORING}"}
    )
    assert cli("run", task, "psutil.py", "--sandbox", "none").status == 0
    assert column("SELECT val_score FROM steps") == [1]


def test_the_source_is_stored_within_a_limit_and_without_keys(task, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a-secret-from-the-environment")
    secrets = "A = 'a-secret-from-the-environment'\nB = 'sk-" + "x" * 30 + "'\n"
    names = "FILES = ['prompt.md', 'large.txt', 'weights.bin', '.env']\n"
    files = {"prompt.md": "Think.", "large.txt": "x" * 2**20, "weights.bin": b"\0\1", ".env": "K=1"}
    write_files(tmp_path, files | {"mine.py": secrets + names + IDLE})
    assert cli("run", task, "mine.py", "--sandbox", "none").status == 0
    stored = {row["path"]: row["content"] for row in rows("FROM agent_files")}
    assert stored == {
        "mine.py": f"A = '[key from $MY_TOKEN]'\nB = '[key]'\n{names}{IDLE}",
        "prompt.md": "Think.",
        "large.txt": None,
        "weights.bin": None,
    }
    assert cli("export", "out", "--no-transcripts").status == 0
    exported = cli("sql", "SELECT content FROM 'out/agent_files.parquet'", "--format", "json")
    assert exported.json == [{"content": None}] * 4


def test_an_agent_that_keeps_notes_beside_itself_stays_one_entry(task, tmp_path, cli):
    agent = f"{HERE}def search(lab):\n    with open(HERE / 'notes.txt', 'a') as file:\n"
    write_files(tmp_path, {"mine.py": agent + "        file.write('x')\n", "notes.txt": "-"})
    assert cli("run", task, "mine.py", "--rounds", 2, "--sandbox", "none").status == 0
    assert (tmp_path / "notes.txt").read_text() == "-xx"
    assert column("SELECT count(DISTINCT entry) FROM entries") == [1]


def test_a_prompt_edited_between_rounds_is_not_logged_as_the_old_one(task, tmp_path, cli):
    agent = (
        "import os\nPROMPT = 'prompt.md'\ndef search(lab):\n    os.system('echo x >> prompt.md')"
    )
    write_files(tmp_path, {"mine.py": agent, "prompt.md": "Think."})
    ran = cli("run", task, "mine.py", "--rounds", 2, "--sandbox", "none")
    assert (ran.status, "prompt.md has changed since" in ran.err) == (1, True)
    assert column("SELECT seed FROM runs") == [0]


def test_a_new_proposer_keeps_the_entry_and_is_noted(task, tmp_path, cli, monkeypatch):
    write_files(tmp_path, {"mine.py": f"from fmlbench.agents.proposer import Proposer\n{IDLE}"})
    for seed, revision in enumerate([1, 1, 2]):
        monkeypatch.setattr("fmlbench.agents.proposer.REVISION", revision)
        assert cli("run", task, "mine.py", "--seed", seed, "--sandbox", "none").status == 0
        (row,) = rows("FROM leaderboard")
        assert ("revisions of the proposer" in row["note"]) == (revision == 2)
    assert column("SELECT proposer_revision FROM runs ORDER BY seed") == [1, 1, 2]
    assert row["rounds"] == 3


def test_a_new_revision_of_a_built_in_agent_is_another_entry(task, cli, monkeypatch):
    for revision in (1, 2):
        monkeypatch.setattr("fmlbench.agents.random_search.REVISION", revision)
        assert cli("run", task, "random-search", "--steps", 0, "--sandbox", "none").status == 0
    assert column("SELECT agent_revision FROM runs ORDER BY started_at") == [1, 2]
    assert len(rows("FROM leaderboard")) == 2


@pytest.mark.parametrize("add", ["append(LIB)", "insert(0, LIB)"])
def test_a_folder_that_an_agent_adds_to_the_path_is_its_own(task, tmp_path, cli, add):
    agent = f"{HERE}import sys\nLIB = str(HERE / 'lib')\nsys.path.{add}\nfrom config import VALUE\n"
    agent += f"DEFAULTS = {{'value': VALUE}}\n{SCORING}"
    files = {"a/one.py": agent, "a/lib/config.py": "VALUE = 0.6"}
    files |= {"b/two.py": agent, "b/lib/config.py": "VALUE = 0.7"}
    study = 'tasks = ["toy"]\nagents = ["a/one.py", "b/two.py"]\nsteps = 1\nsandbox = "none"\n'
    write_files(tmp_path, files | {"study.toml": study})
    assert cli("sweep", "study.toml").status == 0
    found = rows("SELECT params, val_score FROM runs JOIN steps USING (run_id) ORDER BY agent")
    assert found == [{"params": f'{{"value":{v}}}', "val_score": v} for v in (0.6, 0.7)]
    assert "lib/config.py" in column("SELECT path FROM agent_files")


def test_a_file_that_it_is_seen_to_write_stops_counting(task, tmp_path, cli):
    tools = "def save(name, text):\n    with open(name, 'w') as file:\n        file.write(text)\n"
    agent = "import tools\ndef search(lab):\n    tools.save('history.json', lab.run_id)\n"
    write_files(tmp_path, {"mine.py": agent, "tools.py": tools})
    for seed in (0, 2):
        options = ["--rounds", 2, "--seed", seed, "--sandbox", "none"]
        assert cli("run", task, "mine.py", *options).status == 0
    assert rows("SELECT agent, rounds FROM leaderboard") == [{"agent": "mine", "rounds": 4}]
    # One that is there before the first run counts for that command, and stops no round.
    write_files(tmp_path, {"other.py": agent})
    assert cli("run", task, "other.py", "--rounds", 2, "--sandbox", "none").status == 0


def test_a_single_round_executes_the_agents_modules_once(task, tmp_path, cli):
    once = "import os\nos.mkdir('loaded')\n"
    write_files(tmp_path, {"mine.py": f"import once\n{IDLE}", "once.py": once})
    ran = cli("run", task, "mine.py", "--sandbox", "none")
    assert ran.status == 0, ran.err


@pytest.mark.parametrize(
    ("agent", "files"),
    [
        ("same.same:search", {"same/__init__.py": "", "same/same.py": "assert __package__\n"}),
        ("bare.agent:search", {"bare/agent.py": "assert __name__ == 'bare.agent'\n"}),
        (
            "either/agent.py",
            {
                "either/__init__.py": "import absent_library",
                "either/h.py": "",
                "either/agent.py": "try:\n    from . import h\nexcept ImportError:\n    import h\n",
            },
        ),
    ],
)
def test_each_round_imports_the_agent_as_the_command_did(task, tmp_path, cli, agent, files):
    *_, main = files
    write_files(tmp_path, files | {main: files[main] + IDLE})
    ran = cli("run", task, agent, "--rounds", 2, "--jobs", 2, "--steps", 0, "--sandbox", "none")
    assert ran.status == 0, ran.err


def test_secrets_in_settings_and_modules_stay_out_of_the_store(task, tmp_path, cli):
    secrets = ["abcdef0123456789abcdef", "hunter-two", "MIIEvQIBADANBg", "9876543210zyxwvuts"]
    files = {
        "config.yaml": f"api_key: {secrets[0]}\ndb: postgres://me:{secrets[1]}@db/x\nwidth: 3\n",
        "cloud.json": f'{{"k": "-----BEGIN PRIVATE KEY-----\\n{secrets[2]}\\n"}}',
        "credentials.py": f"MINE = '{secrets[3]}'\n",
        "mine.py": f"import credentials\nFILES = 'config.yaml', 'cloud.json'\n{IDLE}",
    }
    write_files(tmp_path, files)
    assert cli("run", task, "mine.py", "--sandbox", "none").status == 0
    logged = "".join(column("SELECT payload FROM events"))
    assert [secret for secret in secrets if secret in logged] == []
    assert "width: 3" in logged
    assert set(column("SELECT path FROM agent_files")) == files.keys()
