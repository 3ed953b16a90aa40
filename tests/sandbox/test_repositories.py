"""What works in the user's shell works in a stage, under every back end."""

import os
import subprocess
import urllib.request

import pytest

from fmlbench import FmlbenchError, InputError, open_lab
from fmlbench.execution import capture

from support import FMLBENCH, TRAIN, column, edit_task, model, scripted_run, write_files, write_task

cold_only = pytest.mark.parametrize("kind_of_start", [None], indirect=True)
SEGFAULT = "import ctypes; ctypes.string_at(0)"


def outputs(task, sandbox, *codes):
    steps = scripted_run(task, [model(0.6, before=code) for code in codes], sandbox=sandbox).steps
    assert [step.status for step in steps] == ["ok"] * len(codes), steps[-1].output
    return [step.output for step in steps]


@cold_only
def test_a_crash_behind_tee_is_a_crash(task, back_end):
    edit_task(task, "python train.py", "yes | python train.py 2>&1 | tee log && echo scored")
    late = "import atexit, os; atexit.register(os._exit, 3)"  # once the result is written
    good, bad = scripted_run(task, [model(0.6), model(0.9, before=late)], sandbox=back_end).steps
    assert (good.status, good.output) == ("ok", "scored\n")
    assert (bad.status, bad.reason.endswith("exited with status 3")) == ("crashed", True)


@cold_only
def test_echo_expands_backslashes_as_in_debians_sh(task):
    edit_task(task, "python train.py", r"python train.py; echo -n 'a\\nb'; echo c")
    assert outputs(task, "none", "") == ["a\nbc\n"]


def test_the_agent_is_told_which_signal_killed_its_code(task, back_end):
    codes = [SEGFAULT, "import os; os.abort()"]
    steps = scripted_run(task, [model(0.6, before=code) for code in codes], sandbox=back_end).steps
    assert "was killed by SIGSEGV: a segmentation fault" in steps[0].reason
    assert 'File "model.py", line 1' in steps[0].output
    assert "was killed by SIGABRT" in steps[1].reason


@pytest.mark.parametrize("named_in", ["the command", "the shell"])
def test_a_step_may_write_in_a_librarys_cache_and_leaves_nothing_there(
    tmp_path, back_end, monkeypatch, named_in
):
    files = {"hub/blobs/1": "weights", "datasets/set/data.arrow": "rows", "datasets/set.lock": ""}
    cache = write_files(tmp_path / "hf cache", files)
    (cache / "hub/model.bin").symlink_to("blobs/1")
    task = write_task(tmp_path / "toy", extra=f'[sandbox]\nread = ["{cache}"]')
    if named_in == "the command":
        edit_task(task, "python train.py", f"HF_HOME='{cache}' python train.py")
    else:
        monkeypatch.setenv("HF_HOME", str(cache))
    use = """
        import filelock, os
        os.chdir(os.environ["HF_HOME"])
        with filelock.FileLock("datasets/set.lock"), filelock.FileLock("hub/.locks/new.lock"):
            print(open("hub/model.bin").read(), *os.listdir("datasets/set"))
        open("datasets/set/mapped.arrow", "w").write("a note")
        try:
            open("hub/blobs/1", "w")
        except OSError:
            os.remove("hub/model.bin")
    """
    before = sorted(cache.rglob("*"))
    assert outputs(task, back_end, use, use) == ["weights data.arrow\n"] * 2
    assert sorted(cache.rglob("*")) == before
    assert not column("SELECT command FROM commands WHERE contains(command, 'cache-views')")


@cold_only
def test_a_cache_that_stages_may_not_read_gets_no_view(task, tmp_path, back_end, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(write_files(tmp_path / "hf", {"token": "secret"})))
    monkeypatch.setenv("TORCH_HOME", str(task / "private"))
    look = "import os; print(os.listdir(os.environ['HOME']), 'HF_HOME' in os.environ)"
    assert outputs(task, back_end, look) == ["[] False\n"]


def test_a_stage_sees_no_view_of_another_stages_data(tmp_path, back_end):
    elsewhere = write_files(tmp_path / "elsewhere", {"kept": ""})
    judge = "HF_HOME=$FMLBENCH_DATA/held sh -c 'test -f $HF_HOME/dog/18.jpg'"
    stage = f'[[stage]]\nrun = "{judge}"\nquiet = true\ndata = ["held"]\n'
    prepare = '[prepare]\nrun = "cd $FMLBENCH_DATA; mkdir -p held/dog; touch held/dog/18.jpg"'
    look = f"""
        import os
        print(os.listdir(os.environ["HOME"]))
        os.symlink("{elsewhere}", os.environ["HOME"] + "/.cache-views-0")
    """
    task = write_task(tmp_path / "toy", stage=stage, extra=prepare)
    assert outputs(task, back_end, look) == ["[]\n"]
    assert os.listdir(elsewhere) == ["kept"]


@cold_only
def test_a_view_keeps_the_quotes_of_python_code(tmp_path):
    cache = write_files(tmp_path / "hf", {"a": ""})
    task = write_task(tmp_path / "toy", extra=f'[sandbox]\nread = ["{cache}"]')
    line = f"""python -c "print(dict(cache_dir='{cache}'))" && python train.py"""
    edit_task(task, '"python train.py"', f'"""{line}"""')
    assert outputs(task, "auto", "") == ["{'cache_dir': '$TMPDIR/.cache-views-0'}\n"]


@cold_only
def test_withheld_files_stay_hidden_in_a_folder_that_stages_read(tmp_path, back_end):
    names = ("repo/held/dog.txt", "repo/y.csv", "labels.csv", ".git/objects", "open.txt")
    files = dict.fromkeys(names, "shown") | {"repo/train.py": TRAIN, "repo/model.py": "VAL=TEST=0"}
    library = write_files(tmp_path / "library", files)
    extra = f'[prepare]\nrun = "true"\n[sandbox]\nread = ["{library}"]\n'
    extra += f'[[data]]\nname = "labels"\npath = "{library}/labels.csv"'
    task = write_task(tmp_path / "toy", extra=extra)
    edit_task(task, 'path = "repo"', f'path = "{library}/repo"\nprepare_only = ["held", "*.csv"]')
    look = f"""
        import contextlib
        for name in {names}:
            with contextlib.suppress(OSError):
                if open("{library}/" + name).read():
                    print(name)
    """
    assert outputs(task, back_end, look) == ["open.txt\n"]


@cold_only
@pytest.mark.parametrize("pattern", ["data/*/test", "data/a/test/", "data/a/test/**/*", "**/*.jpg"])
def test_the_names_of_withheld_files_stay_hidden_however_many(tmp_path, pattern):
    """A folder is hidden whole if a pattern names it, or if such files fill it."""
    is_named = "test" in pattern
    files = {f"data/a/test/dog/{n}.jpg": "" for n in range(2 if is_named else 3100)}
    files |= {"data/a/open": ""} | ({"data/a/test/.DS_Store": ""} if is_named else {})
    library = write_files(tmp_path / "lib", files | {"train.py": TRAIN, "model.py": "VAL=TEST=0"})
    extra = f'[prepare]\nrun = "true"\n[sandbox]\nread = ["{library}"]'
    task = write_task(tmp_path / "toy", extra=extra)
    edit_task(task, 'path = "repo"', f'path = "{library}"\nprepare_only = ["{pattern}"]')
    look = f"import os; print([n for *_, names in os.walk('{library}/data') for n in names])"
    assert outputs(task, "auto", look) == ["['open']\n"]


@cold_only
@pytest.mark.parametrize(
    ("make", "source"),
    [
        ("git rm -q y.csv", 'git = "file://{}/first"'),
        ("git clone -q --bare . ../bare", 'git = "{}/bare"'),
        ("git worktree add -q ../linked", 'path = "{}/linked"'),
    ],
)
def test_withheld_files_cannot_be_read_from_the_history(tmp_path, make, source):
    files = {"train.py": TRAIN, "model.py": "VAL=TEST=0", "y.csv": "labels"}
    library = write_files(tmp_path / "library/first", files).parent
    commands = "git init -q; git add .; git -c user.name=a -c user.email=b commit -qm A"
    commit = subprocess.getoutput(f"cd {library}/first; {commands}; {make}; git rev-parse HEAD")
    extra = f'[prepare]\nrun = "true"\n[sandbox]\nread = ["{library}"]'
    task = write_task(tmp_path / "toy", extra=extra)
    source = source.format(library) + (f'\ncommit = "{commit}"' if "git =" in source else "")
    edit_task(task, 'path = "repo"', f'{source}\nprepare_only = ["y.csv"]')
    repository = library / ("bare" if "bare" in make else "first")
    look = f"import os; os.system('git -C {repository} show {commit}:y.csv 2>/dev/null')"
    assert outputs(task, "none", look) + outputs(task, "auto", look) == ["labels\n", ""]


@cold_only
@pytest.mark.parametrize("prepare", ["true", "python repo/train.py"])
def test_an_error_does_not_print_a_proxys_login(tmp_path, monkeypatch, prepare):
    monkeypatch.setenv("FTP_PROXY", "http://me:sesame@proxy.invalid")
    files = {"repo/train.py": "import os; raise OSError(os.environ['FTP_PROXY'])"}
    extra = f'[prepare]\nrun = "{prepare}"\n[sandbox]\nnetwork = true'
    with pytest.raises(FmlbenchError, match=r"proxy\.invalid") as raised:
        scripted_run(write_task(tmp_path / "toy", extra=extra, files=files), [])
    assert "sesame" not in str(raised.value)


@cold_only
def test_a_proxys_login_reaches_no_file_and_no_agent(tmp_path, store, monkeypatch):
    monkeypatch.setenv("FTP_PROXY", "http://me:sesame@proxy.invalid")
    monkeypatch.setenv("FMLBENCH_CACHE", str(tmp_path / "cache"))
    files = {"repo/train.py": "import os; print(os.environ['FTP_PROXY'])\n" + TRAIN}
    task = write_task(tmp_path / "toy", extra="[sandbox]\nnetwork = true", files=files)
    cleaned = "http://[key from $FTP_PROXY]proxy.invalid"
    assert outputs(task, "auto", "") == [f"{cleaned}\n"]
    (cached,) = tmp_path.glob("cache/baselines/*/events.json")
    assert (cleaned in cached.read_text(), "sesame" in cached.read_text()) == (True, False)
    monkeypatch.setattr(capture, "_LIVE_SECONDS", 0)
    live = capture.LiveOutput(str(tmp_path / "live"))
    for chunk in (b"http://me:ses", b"ame@proxy.invalid"):
        live.add(chunk, 1)
    live.write_if_due()
    assert cleaned in (tmp_path / "live").read_text()


@cold_only
def test_a_user_whom_the_system_does_not_list_has_a_name(task, back_end):
    as_stranger = ["unshare", "--map-user=54321", "--map-group=54321"]
    if subprocess.run([*as_stranger, "true"]).returncode:
        pytest.skip("needs user namespaces")
    look = "import getpass; print(getpass.getuser())"
    if back_end == "bubblewrap":  # it would otherwise also hide a user whom LDAP knows
        look += "; import os, pwd; assert pwd.getpwuid(os.getuid()).pw_name == getpass.getuser()"
    write_files(task, {"repo/model.py": model(0.5, before=look)["model.py"]})
    names = ("USER", "LOGNAME", "LNAME", "USERNAME")
    env = {name: value for name, value in os.environ.items() if name not in names}
    run = ["run", task, "random-search", "--steps=0", "--sandbox", back_end]
    subprocess.run([*as_stranger, *FMLBENCH, *run], env=env, check=True)
    assert column("SELECT stdout FROM commands WHERE stage <> 'score'") == ["user54321\n"]


@pytest.mark.parametrize("network", [True, False])
def test_only_a_command_with_network_gets_the_proxy_and_the_certificates(
    tmp_path, back_end, web, monkeypatch, network
):
    for name in urllib.request.getproxies_environment():
        monkeypatch.delenv(f"{name}_proxy", raising=False)
        monkeypatch.delenv(f"{name}_proxy".upper(), raising=False)
    monkeypatch.setenv("http_proxy", web.url.replace("//", "//me:sesame@"))
    monkeypatch.setenv("SSL_CERT_FILE", str(write_files(tmp_path, {"ca.pem": "ours"}) / "ca.pem"))
    # The server is the proxy too, and is then asked for the whole address.
    write_files(web.folder, {f"{web.url}/data": "fetched"})
    fetch = f"import urllib.request as r; print(r.urlopen('{web.url}/data').read().decode())"
    tables = f'[prepare]\nrun = "python fetch.py"\n[sandbox]\nnetwork = {str(network).lower()}'
    task = write_task(tmp_path / "toy", extra=tables, files={"fetch.py": fetch})
    look = "import os; print(os.environ.get('http_proxy'), os.environ.get('SSL_CERT_FILE'))"
    if network:
        look += f"; print(open('{tmp_path}/ca.pem').read()); {fetch}"
    (output,) = outputs(task, back_end, look)
    assert output.endswith("ca.pem\nours\nfetched\n") if network else output == "None None\n"
    assert web.requests == [f"{web.url}/data"] * (1 + network)
    assert not column("SELECT seq FROM events WHERE contains(payload, 'sesame')")


@cold_only
def test_a_script_can_ask_git_for_its_commit(task, back_end):
    ask = """
        import subprocess
        for what in ("rev-parse HEAD", "status --porcelain", "diff", "describe --always --dirty"):
            subprocess.run(["git", *what.split()], check=True)
        subprocess.run("git -c user.name=a -c user.email=b commit --allow-empty -qm note".split())
    """
    write_files(task, {"repo/logs.py": "import git"})
    first, second = outputs(task, back_end, ask, ask)
    commit, described = first.split()
    assert (len(commit), commit.startswith(described), second) == (40, True, first)


def test_names_and_output_need_not_be_utf_8(tmp_path, back_end, monkeypatch):
    odd = os.fsdecode(b"donn\xe9es")
    monkeypatch.setenv("FMLBENCH_CACHE", str(tmp_path / odd / "cache"))
    task = write_task(tmp_path / odd / "toy", files={f"repo/{odd}/table": "shipped"})
    litter = r"""
        import os, sys
        os.write(1, open(b"donn\xe9es/table", "rb").read() + b" caf\xe9\n")
        for place in (".", os.environ["FMLBENCH_OUT"], os.environ["TMPDIR"]):
            os.mkdir(os.fsencode(place) + b"/r\xe9sultats")
        os.write(1, os.getcwdb())
        sys.exit()
    """
    lab = scripted_run(task, [model(0.6, before=litter), model(0.7)], sandbox=back_end)
    assert lab.steps[0].output.startswith("shipped caf\ufffd\n.\n")
    assert lab.steps[1].score == 0.7
    assert "holds r\ufffdsultats" in lab.steps[0].reason


def test_stages_read_the_places_that_this_machine_names(task, tmp_path, back_end, monkeypatch):
    write_files(tmp_path, {"apps/tool": "found"})
    monkeypatch.setenv("FMLBENCH_SANDBOX_READ", f"/absent:{tmp_path}")
    look = f"""
        import contextlib
        for name in ("apps/tool", "toy/private/score.py", "store/fmlbench-format"):
            with contextlib.suppress(OSError):
                print(open("{tmp_path}/" + name).read())
    """
    assert outputs(task, back_end, look) == ["found\n"]


@cold_only
def test_private_files_below_such_a_place_are_named(task, tmp_path, monkeypatch, capfd):
    other = write_task(tmp_path / "other")
    monkeypatch.setenv("FMLBENCH_SANDBOX_READ", str(tmp_path))
    scripted_run(task, [])
    warned = capfd.readouterr().err
    assert f"{task} in it stays hidden" in warned
    assert (warned.count("can read"), f"can read {other}/private" in warned) == (1, True)


@cold_only
@pytest.mark.parametrize(
    "place", ["toy/private", "toy", "store/runs", "cache/data", "link", "code", "other/runs", "/"]
)
def test_the_machines_places_may_not_show_private_files(task, tmp_path, monkeypatch, place):
    (tmp_path / "link").symlink_to("toy/private")
    write_files(tmp_path, {"code/repo/labels": "", "other/fmlbench-format": "2"})
    edit_task(task, 'path = "repo"', 'path = "repo"\noverlay = "../code/repo"')
    monkeypatch.setenv("FMLBENCH_SANDBOX_READ", str(tmp_path / place))
    with pytest.raises(InputError, match=r"FMLBENCH_SANDBOX_READ .* private"), open_lab(task):
        pass


@pytest.mark.parametrize("name", ["libcuda.so.1", "libm.so.6"])
def test_libraries_are_found_where_the_loader_finds_them(tmp_path, back_end, monkeypatch, name):
    """The library lies in a module's folder, and links to a Spack package.

    libm stands in for a libpython, since any Python loads it.
    """
    tree = write_files(tmp_path / "spack", {".spack-db/index.json": "", "blas/lib/blas": "blas"})
    module, package = tmp_path / "module", tree / "driver/lib"
    for folder in (module, package):
        folder.mkdir(parents=True)
    # Any real library will do, so that no compiler is needed.
    with open("/proc/self/maps") as maps:
        real = next(line.split()[-1] for line in maps if "/libm.so" in line or "/libm-" in line)
    with open(real, "rb") as library:
        (package / "libcuda.so.535").write_bytes(library.read())
    (module / name).symlink_to(package / "libcuda.so.535")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(module))
    load = f"import ctypes; ctypes.CDLL('{name}'); print(open('{tree}/blas/lib/blas').read())"
    assert outputs(write_task(tmp_path / "toy"), back_end, load) == ["blas\n"]
