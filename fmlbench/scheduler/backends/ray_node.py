"""A Ray node's end of a run: it runs the job in a scratch store, and passes the journal on."""

import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from fmlbench import __version__
from fmlbench.errors import FmlbenchError
from fmlbench.places import cache_folder
from fmlbench.scheduler.backends.bundle import Bundle
from fmlbench.scheduler.backends.local import Pool
from fmlbench.scheduler.backends.slots import ResourceSlot
from fmlbench.scheduler.job import Job, JobEnded, Report, StepReport
from fmlbench.store.journal import restore_journal
from fmlbench.store.layout import Store
from fmlbench.store.reading import Tail

_SECONDS_BETWEEN_NEWS = 1


@dataclass
class News:
    """What has happened on the node since the driver last asked."""

    reports: list[Report] = field(default_factory=list)
    run_id: str | None = None
    journal: list[tuple[int, bytes]] = field(default_factory=list)  # positions, and lines for there


class RemoteRun:
    """The actor on the node. Its run takes no further step until the driver has stored the last."""

    def placed(self) -> str:
        return __version__

    def begin(self, job: Job, bundle: Bundle, journal: bytes) -> News:
        (work := cache_folder() / "work").mkdir(parents=True, exist_ok=True)
        self._store = Store(Path(tempfile.mkdtemp(prefix="store-", dir=work)))
        self._store.migrate()
        self._tail = Tail()
        self._run_id: str | None = None
        # A second name for the journal, which sealing would remove before we had read its end.
        self._kept = self._store.folder / "journal"
        if job.resume:
            restore_journal(self._store, job.resume, journal)
        try:
            here, folder = bundle.unpack(job, self._store)
        except FmlbenchError as error:
            shutil.rmtree(self._store.folder)
            return News([JobEnded(job.resume, error)])
        os.chdir(folder)
        self._pool = Pool([ResourceSlot()])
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
