"""The real uv, against indexes and a proxy on loopback, and stand-ins for a driver and Pythons."""

import hashlib
import http.server
import os
import platform
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import sysconfig
import threading
import zipfile
from functools import partial
from pathlib import Path

import psutil
import pytest

from fmlbench import FmlbenchError
from fmlbench.task.downloads import fetch_wheel
from fmlbench.task.loading import load_task
from fmlbench.task.prepared import prepare_task

from support import edit_task, start, wait_until, write_files, write_task

MINOR = "{}.{}".format(*sys.version_info)


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch, web):
    """Leaves pip and uv with an empty index on loopback, and none of this machine's settings."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_")) or name.upper().endswith(("_PROXY", "_CA_BUNDLE")):
            monkeypatch.delenv(name)
    write_files(tmp_path, {"global/pip/pip.conf": f"[global]\nindex-url = {web.url}/simple"})
    places = {"XDG_CONFIG_DIRS": "global", "XDG_CONFIG_HOME": "user", "UV_CACHE_DIR": "uv"}
    for name, place in (places | {"HOME": "home"}).items():
        monkeypatch.setenv(name, str(tmp_path / place))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    programs = [tmp_path / "bin", Path(sys.executable).resolve().parent, "/usr/bin", "/bin"]
    monkeypatch.setenv("PATH", ":".join(map(str, programs)))
    set_driver(tmp_path, None)


def set_driver(tmp_path, version):
    answer = f'case "$*" in *driver_version*) echo {version};; esac' if version else "exit 9"
    write_files(tmp_path, {"bin/nvidia-smi": f"#!/bin/sh\n{answer}\n"})
    (tmp_path / "bin/nvidia-smi").chmod(0o755)


def publish(index, name, version, tag="py3-none-any"):
    """Put a wheel with nothing in it on an index, and return its checksum."""
    wheel = index / name / f"{name}-{version}-{tag}.whl"
    write_files(wheel.parent, {"index.html": f'<a href="{wheel.name}">{wheel.name}</a>'})
    with zipfile.ZipFile(wheel, "w") as archive:
        info = f"{name}-{version}.dist-info"
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        archive.writestr(
            f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
        )
        archive.writestr(f"{info}/RECORD", "")
    return hashlib.sha256(wheel.read_bytes()).hexdigest()


@pytest.fixture
def needing(tmp_path):
    def write(requirement):
        return write_task(
            tmp_path / "toy", extra=f"[environment]\nrequirements = ['{requirement}']"
        )

    return write


def ready(task):
    return prepare_task(load_task(task), "small")


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """A company's authority, and the certificate that it gave to a server."""
    folder = tmp_path_factory.mktemp("certificates")
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    script = (
        f"{new} -subj /CN=company -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign && "
        f"{new} -subj /CN=server -keyout key -out server.pem -CA ca.pem -CAkey ca.key "
        "-addext basicConstraints=CA:FALSE "
        "-addext subjectAltName=IP:127.0.0.1,DNS:download.pytorch.org"
    )
    subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem", folder / "key")
    return folder / "ca.pem", tls


@pytest.fixture
def secure(web, company):
    """The address at which the files of `web` are served with the company's certificate."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), web.RequestHandlerClass)
    server.socket = company[1].wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield f"https://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


SECURE = "index-url = {secure}/more\n"


@pytest.mark.parametrize(
    ("file", "variables"),
    [
        ("[global]\nindex-url = {url}/gone\n[install]\nindex_url = {url}/more", {}),
        ("[global]\nindex-url = {url}/gone", {"PIP_INDEX_URL": "{url}/more"}),
        ("", {"PIP_EXTRA_INDEX_URL": "{url}/simple {url}/more"}),
        ("[global]\nextra-index-url =\n  {dead}/simple\n  {url}/more", {}),
        ("[global]\nno-index = yes\nfind-links = nowhere www/more/lib", {}),
        ("[global]\ncert = {ca}\n" + SECURE, {}),
        ("[global]\n" + SECURE, {"REQUESTS_CA_BUNDLE": "{ca}"}),
        ("[global]\n" + SECURE, {"SSL_CERT_FILE": "{ca}"}),
        ("[global]\ntrusted-host = 127.0.0.1\n" + SECURE, {}),
    ],
)
def test_what_reaches_a_package_for_pip_does_for_us(
    needing, web, secure, company, tmp_path, monkeypatch, file, variables
):
    publish(web.folder / "simple", "lib", "1.0")
    sha256 = publish(web.folder / "more", "lib", "2.0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{closed.getsockname()[1]}"
        places = {"url": web.url, "secure": secure, "ca": company[0], "dead": dead}
        write_files(tmp_path, {"user/pip/pip.conf": file.format(**places)})
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(**places))
        assert ready(needing("lib")).environment.packages["lib"] == "2.0"
        assert zipfile.is_zipfile(fetch_wheel("lib==2.0", sha256))


def test_a_certificate_that_nobody_trusts_is_refused(needing, web, secure, monkeypatch):
    sha256 = publish(web.folder / "simple", "lib", "1.0")
    monkeypatch.setenv("PIP_INDEX_URL", f"{secure}/simple")
    monkeypatch.setenv("PIP_RETRIES", "0")
    with pytest.raises(FmlbenchError, match="certificate"):
        ready(needing("lib"))
    with pytest.raises(FmlbenchError, match="certificate"):
        fetch_wheel("lib==1.0", sha256)


@pytest.fixture
def pytorch(web, company, monkeypatch):
    """A proxy that itself answers for PyTorch's index, with `whl/` of `web`, while `is_open`."""

    class Proxy(web.RequestHandlerClass.func):
        def do_CONNECT(self):
            self.send_response(200 if web.is_open else 403)
            self.end_headers()
            if web.is_open:
                with company[1].wrap_socket(self.connection.dup(), server_side=True) as inner:
                    Proxy(inner, self.client_address, web, directory=web.folder)

    web.RequestHandlerClass, web.is_open = partial(Proxy, directory=web.folder), True
    variables = {"HTTPS_PROXY": web.url, "PIP_CERT": str(company[0]), "PIP_RETRIES": "0"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    publish(web.folder / "simple", "torch", "2.13.0")
    for build in ("cu130", "cu126", "cpu"):
        publish(web.folder / "whl" / build, "torch", f"2.13.0+{build}")
    return web


def test_the_driver_chooses_torch_and_the_version_stays(needing, pytorch, tmp_path, monkeypatch):
    task, built = needing("torch==2.13.0"), []
    for driver in (None, "580.65.06", "535.104.05", "570.86.10"):
        set_driver(tmp_path, driver)
        built.append(ready(task))
    monkeypatch.setenv("FMLBENCH_TORCH_BACKEND", "cpu")
    built.append(ready(task))
    builds = [each.environment.packages["torch"].removeprefix("2.13.0") for each in built]
    assert builds == ["", "", "+cu126", "+cu126", "+cpu"]
    assert len({each.environment.bin for each in built}) == 3
    assert len({str(each.version) for each in built}) == 1


def test_a_machine_that_reaches_only_a_mirror_gets_its_torch_and_a_warning(
    needing, pytorch, tmp_path, capfd
):
    set_driver(tmp_path, "535.104.05")
    pytorch.is_open = False
    assert ready(needing("torch==2.13.0")).environment.packages["torch"] == "2.13.0"
    assert "driver 535.104.05 needs a torch for CUDA 12" in capfd.readouterr().err
    pytorch.is_open = True
    assert ready(needing("torch==2.13.0")).environment.packages["torch"] == "2.13.0+cu126"


def test_a_python_that_is_too_new_for_the_wheels_is_passed_over(needing, web, monkeypatch):
    tag = f"cp{MINOR.replace('.', '')}"
    publish(web.folder / "simple", "lib", "1.0", f"{tag}-{tag}-linux_{platform.machine()}")
    newer = ("3", str(sys.version_info.minor + 2), "0")
    monkeypatch.setattr(platform, "python_version_tuple", lambda: newer)
    assert ready(needing("lib==1.0")).environment.packages["python"].startswith(MINOR)


def test_a_release_candidate_is_passed_over(needing, web, tmp_path, monkeypatch, capfd):
    """The stand-in is this Python, with a library that calls it a candidate."""
    library = tmp_path / "candidate/lib" / f"python{MINOR}"
    real = Path(sysconfig.get_path("stdlib"))
    lie = f"\ndef python_version(): return '{MINOR}.0rc1'"
    write_files(library, {"platform.py": (real / "platform.py").read_text() + lie})
    for path in real.iterdir():
        if path.name not in ("platform.py", "__pycache__"):
            (library / path.name).symlink_to(path)
    (tmp_path / "candidate/bin").mkdir()
    python = Path(shutil.copy(sys.executable, tmp_path / f"candidate/bin/python{MINOR}"))
    publish(web.folder / "simple", "lib", "1.0")
    real_path = os.environ["PATH"]
    (python.parent / "git").symlink_to(shutil.which("git"))
    (python.parent / "env").symlink_to(shutil.which("env"))
    monkeypatch.setenv("PATH", str(python.parent))
    with pytest.raises(FmlbenchError, match=r"0rc1, which is no release"):
        ready(needing("lib"))
    monkeypatch.setenv("PATH", f"{python.parent}:{real_path}")
    assert ready(needing("lib")).environment.packages["python"] == platform.python_version()
    ready(write_task(tmp_path / "toy", extra=f"[environment]\ninterpreter = '{python}'"))
    assert "0rc1, which is no release, and libraries" in capfd.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("slow", ["environment", "source", "data"])
def test_no_child_outlives_a_set_up_that_is_stopped(needing, task, web, tmp_path, slow, number):
    reached = tmp_path / "reached"

    def never_answer(connection, *_):
        reached.touch()
        while connection.recv(2**16):
            pass

    web.RequestHandlerClass = never_answer
    if slow == "environment":
        needing("lib")
    elif slow == "source":
        edit_task(task, 'path = "repo"', f'git = "{web.url}/a.git"\ncommit = "{"1" * 40}"')
    else:
        edit_task(task, "[score]", f"[prepare]\nrun = 'sleep 600 & touch {reached}; wait'\n[score]")
    with start("task", "setup", task) as process:
        wait_until(reached.exists)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
    assert len(children) >= 2
    assert psutil.wait_procs(children, timeout=20)[1] == []


def test_setup_names_the_python_that_has_the_tasks_packages(needing, web, cli, monkeypatch):
    publish(web.folder / "simple", "lib", "1.0")
    monkeypatch.setenv("PIP_INDEX_URL", f"{web.url}/simple")
    (python,) = re.findall("Its Python is (.+)", cli("task", "setup", needing("lib")).err)
    ask = "from importlib.metadata import version; print(version('lib'))"
    assert subprocess.check_output([python, "-c", ask], text=True) == "1.0\n"
