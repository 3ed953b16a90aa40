"""Running an outside program as a run's agent."""

import math
import os
import select
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from fmlbench.errors import BudgetSpent, FmlbenchError
from fmlbench.events import AgentActed, ModelCalled
from fmlbench.execution.process import Command, ProcessResult
from fmlbench.execution.workspace import Workspace
from fmlbench.external.answers import SPENT, answer
from fmlbench.external.launch import Launch
from fmlbench.external.program import Program
from fmlbench.external.prompt import prompt_for
from fmlbench.external.server import EvaluationServer, Reply, Request
from fmlbench.external.transcript import Transcript
from fmlbench.external.working_copy import WorkingCopy
from fmlbench.keys import known_keys, without_keys
from fmlbench.lab.lab import Lab, site_of
from fmlbench.terminal import duration, one_line, warn

IDLE_LAUNCHES = 3  # in a row, after which prompting it on is given up
_SECONDS_FOR_LAST_WORDS = 60
_POLL_SECONDS = 0.1
_SECONDS_BETWEEN_LOOKS = 1
_DISK_BYTES = 20 * 10**9
_SHARE_OF_MEMORY = 0.5


def host(lab: Lab, kind: type[Program]) -> None:
    site = site_of(lab)
    program = kind(site.options)
    lab.catch_up()
    site.expect_no_replay()
    if not lab.steps_left:
        return
    with closing(site.task.workspace()) as workspace, closing(_Host(lab, program, workspace)) as it:
        launches = idle = 0
        while True:
            before = len(lab.steps)
            it.launch(again=launches > 0)
            launches, idle = launches + 1, 0 if len(lab.steps) > before else idle + 1
            if not lab.steps_left or not program.params["continue"] or idle == IDLE_LAUNCHES:
                break
    if lab.steps_left:
        cure = f"{IDLE_LAUNCHES} prompts in a row led to none" if program.params["continue"] else ""
        warn(
            f"{program.name} stopped after {len(lab.steps)} of {site.options.steps} steps; "
            f"{cure or '--set continue=true prompts it on'}."
        )


class _Host:
    def __init__(self, lab: Lab, program: Program, workspace: Workspace) -> None:
        self._lab = lab
        self._site = site_of(lab)
        self._program = program
        self._workspace = workspace
        self._copy = WorkingCopy(self._site.task, workspace, program.first_code(lab))
        own = [workspace.folder / name for name in ("home", "tools", "door")]
        for folder in own:
            folder.mkdir(mode=0o700)
        self._home, self._tools, self._door = own
        program.setup(self._home, lab)
        self._transcript = Transcript(lab, program)
        self._steps_at_start = len(lab.steps)
        python = self._site.task.environment.bin / "python"
        self._desk = EvaluationServer(self._tools, self._door, self._copy.folder, python)

    def launch(self, again: bool) -> None:
        """Raises if it fails with budget left, which leaves the run open to a resume."""
        program, transcript = self._program, self._transcript
        program.failure, transcript.last_text = None, ""
        line, text = program.line(self._lab, again), prompt_for(self._lab, program)
        prompt = self._tools / "prompt.md"
        prompt.write_text(text, encoding="utf-8")
        transcript.note(AgentActed(kind="prompt", command=line, response=text))
        pipes = Path(tempfile.mkdtemp(dir=self._workspace.folder))
        with closing(Launch(self._command(line, prompt, pipes), prompt, pipes)) as launch:
            stalled = self._attend(launch)
            for chunk in launch.interrupt():
                transcript.feed(chunk)
            done = launch.finished()
        transcript.feed(b"\n")
        transcript.poll_logs(self._home)
        code, stderr = (done.exit_code, done.stderr) if done else (None, None)
        transcript.note(AgentActed(kind="exit", exit_code=code, response=stderr))
        self._admit_unknown_usage()
        if transcript.overspent:
            raise BudgetSpent(self._lab.stop_reason or transcript.overspent.reason)
        if self._lab.steps_left and (failure := self._failure(done, stalled)):
            raise FmlbenchError(
                f"{program.name} {failure}\nIts steps are kept; go on with "
                f"`fmlbench resume {self._lab.run_id}`."
            )

    def _command(self, line: str, prompt: Path, pipes: Path) -> Command:
        site, program, tmp = self._site, self._program, self._workspace.tmp
        variables = site.task.variables(self._home) | {"TMPDIR": str(tmp)}
        variables |= {"FMLBENCH_PROMPT": str(prompt), "FMLBENCH_SEED": str(site.options.seed)}
        variables |= program.variables
        variables["PATH"] = os.pathsep.join([str(self._tools), variables["PATH"]])
        del variables["FMLBENCH_DATA"]
        writable = [self._copy.folder, self._home, self._door, tmp, pipes]
        return Command(
            line,
            self._copy.folder,
            variables,
            math.inf,  # `_attend` keeps the time
            site.conditions.sandbox,
            site.access([self._tools, *program.readable], writable),
            int(_SHARE_OF_MEMORY * psutil.virtual_memory().total),
            _DISK_BYTES,
        )

    def _attend(self, launch: Launch) -> bool:
        """Serve it until it has ended or has to. Returns whether it ran out of patience."""
        lab, transcript, desk = self._lab, self._transcript, self._desk.fileno()
        steps, last_step, next_look = len(lab.steps), time.monotonic(), 0.0
        while not launch.finished():
            if transcript.overspent or self._site.budget.seconds_left() <= 0:
                break
            patience = self._program.params["patience"]
            if not lab.steps_left:
                patience = min(patience, _SECONDS_FOR_LAST_WORDS)
            if time.monotonic() - last_step > patience:
                return True
            asked = desk in select.select([launch.fileno(), desk], [], [], _POLL_SECONDS)[0]
            transcript.feed(launch.read())  # first, since it belongs to the coming step
            if asked or time.monotonic() > next_look:
                transcript.poll_logs(self._home)
                next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
            if asked:
                self._desk.serve_one(self._answer)
            if len(lab.steps) > steps:
                steps, last_step = len(lab.steps), time.monotonic()
        return False

    def _answer(self, request: Request) -> Reply:
        options = self._site.options
        if options.max_tokens or options.max_cost_usd:
            self._admit_unknown_usage()  # which stops the run
        try:
            return answer(self._lab, self._copy, request)
        except BudgetSpent:
            return Reply(text=SPENT, status=2)

    def _admit_unknown_usage(self) -> None:
        """Without this, a program that reports no tokens would look free.

        Only after a step, since a tool may start before the call that asked for it has ended.
        """
        if len(self._lab.steps) > self._steps_at_start and not self._transcript.has_usage:
            self._transcript.count(ModelCalled(model=self._lab.model))

    def _failure(self, done: ProcessResult | None, stalled: bool) -> str | None:
        if stalled or not done:
            waited = duration(self._program.params["patience"])
            return f"took no step for {waited}, and was stopped; `patience` sets that time."
        if done.limit_hit == "memory":
            return f"used over {_SHARE_OF_MEMORY:.0%} of the machine's memory."
        if done.limit_hit:
            return f"wrote over {_DISK_BYTES // 10**9} GB."
        if not done.exit_code and not self._program.failure:
            return None
        said = self._program.failure or f"{self._transcript.last_text}\n{done.stderr}"
        said = one_line(without_keys(said, known_keys()).strip()[-600:], 600)
        return f"failed with exit status {done.exit_code}: {said or 'it printed nothing'}"

    def close(self) -> None:
        self._desk.close()
