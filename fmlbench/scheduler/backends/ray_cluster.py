"""Jobs on a Ray cluster, each in an actor of its own."""

import contextlib
import logging
import os
import resource
import signal
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fmlbench import __version__
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.scheduler.backends.bundle import Bundle
from fmlbench.scheduler.backends.ray_node import News, RemoteRun
from fmlbench.scheduler.job import Job, JobEnded, Report, WorkerLost
from fmlbench.store.journal import JournalCopy, seal_if_finished
from fmlbench.terminal import one_line, progress, warn

DEFAULT_JOBS = 1000


@dataclass
class _Run:
    job: Job
    bundle: Any
    actor: Any
    copy: JournalCopy
    awaited: Any  # the actor's next answer
    begun: bool = False
    stopping: bool = False


class Cluster:
    """A `Backend` that keeps a copy of each remote run's journal in the driver's store."""

    def __init__(self, address: str, size: int, gpus: float, ship: Sequence[Path]) -> None:
        self.size = size
        self._gpus = gpus
        self._ship = ship
        self._ray = _connect(address)
        self._actor = self._ray.remote(RemoteRun)
        self._bundles: dict[tuple[Path, str | None], Any] = {}
        self._runs: dict[str, _Run] = {}
        # Each run keeps its journal open here.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    def start(self, name: str, job: Job) -> None:
        contents = job.task_folder, job.options.agent_source
        if contents not in self._bundles:
            self._bundles[contents] = self._ray.put(Bundle.pack(job, self._ship))
            self._warn_if_none_fits(job)
        copy = JournalCopy(job.store, job.resume)
        # Spread, since runs on one node compete for more than the cores that they ask for.
        actor = self._actor.options(
            num_cpus=self._cpus(job), num_gpus=self._gpus, scheduling_strategy="SPREAD"
        ).remote()
        self._runs[name] = _Run(job, self._bundles[contents], actor, copy, actor.placed.remote())

    def listen(self, seconds: float) -> list[tuple[str, Report]]:
        for run in self._runs.values():
            run.awaited = run.awaited or run.actor.news.remote(run.stopping)
        names = {run.awaited: name for name, run in self._runs.items()}
        self._ray.wait(list(names), timeout=seconds)
        answered, _ = self._ray.wait(list(names), num_returns=len(names), timeout=0)
        return [(names[each], report) for each in answered for report in self._take(names[each])]

    def stop(self, name: str) -> None:
        run = self._runs[name]
        run.stopping = True
        if not run.begun:
            self._ray.kill(run.actor)

    def close(self) -> None:
        self._ray.shutdown()
        for run in self._runs.values():
            run.copy.close()

    def _take(self, name: str) -> list[Report]:
        """Store what a run's actor has answered, and return its reports."""
        run = self._runs[name]
        news = self._answer(run)
        if news.run_id and news.journal:
            run.copy.add(news.run_id, news.journal)
        if news.reports and isinstance(news.reports[-1], JobEnded):
            self._ray.kill(self._runs.pop(name).actor)
            run.copy.close()
            try:
                if run.copy.run_id:  # this also checks the chain of hashes
                    seal_if_finished(run.job.store, run.copy.run_id)
            except FmlbenchError as error:
                news.reports[-1] = JobEnded(run.copy.run_id, error)
        return news.reports

    def _answer(self, run: _Run) -> News:
        errors, awaited, run.awaited = self._ray.exceptions, run.awaited, None
        try:
            answer = self._ray.get(awaited)
        except errors.RayTaskError as raised:
            error = FmlbenchError(f"The node could not run it: {raised.cause!r}")
        except errors.RayError as lost:
            cause = str(lost).strip().rpartition("\n")[2]
            error = WorkerLost(f"Its worker was lost: {one_line(cause, 300)}")
        else:
            if isinstance(answer, News):
                return answer
            if answer == __version__:
                begin = run.actor.begin.remote
                run.awaited = begin(run.job, run.bundle, run.copy.so_far())
                run.begun = True
                return News()
            error = FmlbenchError(f"A node has fmlbench {answer}. Install {__version__} on each.")
        return News([JobEnded(run.copy.run_id, error)])

    def _cpus(self, job: Job) -> int:
        return (job.options.threads or 1) * job.options.workers

    def _warn_if_none_fits(self, job: Job) -> None:
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        cpus, gpus = self._cpus(job), self._gpus
        if not any(has.get("CPU", 0) >= cpus and has.get("GPU", 0) >= gpus for has in nodes):
            warn(f"no node has {cpus} CPUs and {gpus:g} GPUs, so runs wait until one joins.")


def _connect(address: str) -> Any:
    """Join a cluster that is running. We never start one."""
    if address != "auto":
        _check_reachable(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray. Install it: pip install 'fmlbench[ray]'") from None
    ours = signal.getsignal(signal.SIGTERM)
    try:
        with progress(f"Connecting to Ray at {address}"):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:  # of many kinds, and some from its C++ core
        raise FmlbenchError(
            f"Cannot join the Ray cluster at {address}: {one_line(str(error), 500)} Check the "
            "address, RAY_AUTH_MODE and RAY_AUTH_TOKEN."
        ) from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, ours)
    return ray


def _check_reachable(address: str) -> None:
    """Fail at once where nothing answers, since Ray itself would try for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(f"--ray takes the head node's HOST:PORT, or auto; not {address!r}.")
    try:
        socket.create_connection((host, port), timeout=10).close()
    except (OSError, UnicodeError) as error:
        raise FmlbenchError(
            f"Nothing answers at {address} ({error}). Start the cluster with `ray start --head`."
        ) from None
