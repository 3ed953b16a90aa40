"""A run on another machine: the node's end, and the copy of its journal in the driver's store."""

import fcntl
import io
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from fmlbench import __version__
from fmlbench.errors import FmlbenchError
from fmlbench.lab.resume import already_finished
from fmlbench.places import cache_folder
from fmlbench.scheduler.backends.bundle import Bundle
from fmlbench.scheduler.backends.local import Pool
from fmlbench.scheduler.backends.slots import ResourceSlot
from fmlbench.scheduler.job import Job, JobEnded, Report, StepReport
from fmlbench.store.journal import locked
from fmlbench.store.layout import Store, sync
from fmlbench.store.tail import Tail

_SECONDS_BETWEEN_NEWS = 1


@dataclass
class News:
    reports: list[Report] = field(default_factory=list)
    run_id: str | None = None
    journal: list[tuple[int, bytes]] = field(default_factory=list)  # positions, and lines for there


class RemoteRun:
    """Lives on the node. Its run takes no further step until the driver has stored the last."""

    def placed(self) -> str:
        return __version__

    def begin(self, job: Job, parcel: Bundle, share: ResourceSlot, journal: bytes) -> News:
        (work := cache_folder() / "work").mkdir(parents=True, exist_ok=True)
        self._store = Store(Path(tempfile.mkdtemp(prefix="store-", dir=work)))
        self._store.migrate()
        self._tail = Tail()
        self._run_id: str | None = None
        # A second name for the journal, which sealing would remove before we had read its end.
        self._kept = self._store.folder / "journal"
        if job.resume:
            self._store.journal(job.resume).write_bytes(journal)
        try:
            here, folder = parcel.unpack(job, self._store)
        except FmlbenchError as error:
            shutil.rmtree(self._store.folder)
            return News([JobEnded(job.resume, error)])
        os.chdir(folder)
        self._pool = Pool([share])
        self._pool.start("run", here)
        return News()

    def news(self, stop: bool) -> News:
        if stop:
            self._pool.stop("run")
        reports = [report for _, report in self._pool.listen(_SECONDS_BETWEEN_NEWS)]
        for report in reports:
            if isinstance(report, StepReport) and not self._run_id:
                self._run_id = report.run_id
                os.link(self._store.journal(report.run_id), self._kept)
        news = News(reports, self._run_id)
        while self._run_id and (read := self._tail.read(self._kept))[1]:
            news.journal.append((read[0], b"".join(read[1])))
        if not self._pool.busy:
            shutil.rmtree(self._store.folder)
        return news


class JournalCopy:
    """Locked as a run's own journal is, so the run shows as running and nobody else resumes it."""

    def __init__(self, store: Store, resume: str | None) -> None:
        self.run_id = resume
        self._store = store
        self._file: io.FileIO | None = locked(store.journal(resume)) if resume else None

    def so_far(self) -> bytes:
        return self._store.journal(self.run_id).read_bytes() if self.run_id else b""

    def add(self, news: News) -> None:
        if not news.journal:
            return
        assert news.run_id
        path, is_new = self._store.journal(news.run_id), self._file is None
        draft = path.with_name(f".{path.name}.draft")  # hidden until its first events are in
        if self._file is None:
            self._file, self.run_id = draft.open("xb", buffering=0), news.run_id
            fcntl.flock(self._file, fcntl.LOCK_EX)
        for position, lines in news.journal:
            written = 0
            while written < len(lines):
                written += os.pwrite(self._file.fileno(), lines[written:], position + written)
        self._file.truncate(position + written)
        os.fsync(self._file.fileno())
        if is_new:
            draft.rename(path)
            sync(self._store.runs)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def seal_if_finished(self) -> None:
        """This also checks the chain of hashes."""
        if self.run_id:
            already_finished(self._store, self.run_id)
