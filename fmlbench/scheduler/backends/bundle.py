"""The user's own files that a job needs on another machine."""

import hashlib
import io
import os
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fmlbench.agents.loading.modules import package_root
from fmlbench.errors import InputError
from fmlbench.scheduler.job import Job
from fmlbench.store.layout import Store
from fmlbench.task.cache import built_once
from fmlbench.task.loading import TASK_FILE, find_task, load_task, registered_tasks
from fmlbench.task.walking import walk, walk_through_links

MOST_BYTES = 500 * 2**20

Files = Iterator[tuple[Path, Path]]  # a place, and the file or link that belongs there


@dataclass(frozen=True)
class Bundle:
    """An archive that keeps this machine's layout below a new root, so relative paths hold."""

    archive: bytes
    task_name: str | None  # of an installed task, which need not travel
    working_folder: Path

    @classmethod
    def pack(cls, job: Job, extra: Iterable[Path]) -> "Bundle":
        task_name = _installed_name(job)
        files = {} if task_name else dict(_task_files(job))
        for place, file in [*_agent_files(job), *_listed_files(extra)]:
            files.setdefault(place, file)
        if (size := sum(file.lstat().st_size for file in files.values())) > MOST_BYTES:
            raise InputError(
                f"{job.task_folder} and its agent come to {size:,} bytes, and at most "
                f"{MOST_BYTES:,} travel to a node. Declare large files as [[data]]."
            )
        return cls(_archive(files), task_name, Path.cwd())

    def unpack(self, job: Job, store: Store) -> tuple[Job, Path]:
        """Return the job as it is on this machine, and the folder to run it in."""

        def extract(folder: Path) -> None:
            with tarfile.open(fileobj=io.BytesIO(self.archive)) as archive:
                archive.extractall(folder, filter="tar")

        root = built_once("bundles", hashlib.sha256(self.archive).hexdigest(), extract)
        working, task = (Path(f"{root}{each}") for each in (self.working_folder, job.task_folder))
        working.mkdir(parents=True, exist_ok=True)
        source = job.options.agent_source
        moved = {"agent_source": f"{root}{source}"} if _agent_travels(job) else {}
        if agent := job.agent:
            files = (file._replace(path=Path(f"{root}{file.path}")) for file in agent.files)
            agent = replace(agent, files=tuple(files))
        if self.task_name:
            task = find_task(self.task_name, job.options.profile).folder
        return replace(
            job,
            store=store,
            task_folder=task,
            options=job.options.model_copy(update=moved),
            agent=agent,
        ), working


def _installed_name(job: Job) -> str | None:
    """Return the name by which a node finds the job's task, if it is an installed one."""
    for name, folder in registered_tasks().items():
        may_be = folder.resolve() in (job.task_folder, job.task_folder.parent)
        if may_be and find_task(name, job.options.profile).folder == job.task_folder:
            return name
    return None


def _task_files(job: Job) -> Files:
    """Yield what the task's version covers, and no more: a `.env` beside it stays at home."""
    folder, spec = job.task_folder, load_task(job.task_folder).spec
    named = [TASK_FILE, *(job.task_parts or ())]
    if spec.environment and isinstance(spec.environment.requirements, str):
        named.append(spec.environment.requirements)
    for name in named:
        if (folder / name).is_file():
            yield _plain(folder / name), (folder / name).resolve()
    for given in spec.source.folders:
        if given and not Path(given).expanduser().is_absolute():
            for name, file in walk((folder / given).resolve(), {folder, folder / "private"}):
                yield _plain(folder / given / name), file


def _agent_travels(job: Job) -> bool:
    """Tell whether the agent is named by a path. Any other must be installed on the node."""
    return (job.options.agent_source or "").startswith("/")


def _agent_files(job: Job) -> Files:
    """Yield the files of the agent's identity, the Python beside it, and its packages there."""
    own = [file.path for file in job.agent.files] if job.agent else []
    yield from _listed_files(own)
    if own and _agent_travels(job):
        root = package_root(own[0])
        code = (file for file in own if file.suffix == ".py" and root in file.parents)
        packages = {root / file.relative_to(root).parts[0] for file in code}
        yield from _listed_files([*packages, *filter(Path.is_file, own[0].parent.glob("*.py"))])


def _listed_files(paths: Iterable[Path]) -> Files:
    for path in paths:
        if not path.exists():
            raise InputError(f"`ship` names {path}, which does not exist.")
        below = walk_through_links(path) if path.is_dir() else [(".", path)]
        yield from ((_plain(path / name), file.resolve()) for name, file in below if file.exists())


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _archive(files: dict[Path, Path]) -> bytes:
    """Pack files without their times or owners, so the same files are unpacked only once."""
    links = {place for place, file in files.items() if file.is_symlink()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for place, file in sorted(files.items()):
            member = tarfile.TarInfo(str(place).lstrip("/"))
            if not links.isdisjoint(place.parents):
                continue
            if place in links:
                member.type, member.linkname = tarfile.SYMTYPE, os.readlink(file)
                archive.addfile(member)
            else:
                content = file.read_bytes()
                member.size, member.mode = len(content), file.stat().st_mode & 0o755
                archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
