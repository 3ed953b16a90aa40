"""Running an outside program as a run's agent."""

import dataclasses
import math
import os
import tempfile
import time
from contextlib import AbstractContextManager, closing
from multiprocessing.connection import wait
from pathlib import Path
from typing import Literal

import psutil

from fmlbench.errors import BudgetSpent, FmlbenchError, RunStopped
from fmlbench.events import AgentActed, ModelCalled
from fmlbench.execution.memory import cgroup_share
from fmlbench.execution.process import Command, ProcessResult
from fmlbench.execution.room import lack_of_room
from fmlbench.execution.sandbox_choice import way_around_gateway
from fmlbench.execution.workspace import Workspace
from fmlbench.external.answers import SPENT, answer
from fmlbench.external.launch import Launch
from fmlbench.external.network import Gateway
from fmlbench.external.program import Program
from fmlbench.external.prompt import prompt_for
from fmlbench.external.server import EvaluateRequest, EvaluateResponse, EvaluationServer
from fmlbench.external.transcript import Transcript
from fmlbench.external.working_copy import WorkingCopy
from fmlbench.gateway.meter import too_many_calls
from fmlbench.keys import known_secrets, without_secrets
from fmlbench.lab.context import RunContext
from fmlbench.lab.lab import Lab
from fmlbench.lab.session import OpenRun
from fmlbench.terminal import duration, one_line, warn

IDLE_LAUNCHES = 3  # in a row, after which prompting it on is given up
_SECONDS_TO_WIND_UP = 60
_POLL_SECONDS = 0.1
_SECONDS_BETWEEN_POLLS = 1
_DISK_BYTES = 20 * 10**9
_SHARE_OF_MEMORY = 0.5


def host(run: OpenRun, kind: type[Program]) -> None:
    """Run a program as this run's agent, until it ends or the budget does."""
    lab, context = run
    program = kind(context.options)
    lab.catch_up()
    context.replay.forget_usage()
    if not lab.steps_left:
        return
    _warn_of_network(program, context)
    with closing(context.task.workspace()) as workspace:
        try:
            _launch_until_done(_Host(run, program, workspace), lab, program.params["continue"])
        except Exception as error:
            _stop_if_full(workspace.folder, str(error))
            raise
        if lab.steps_left:
            _stop_if_full(workspace.folder, "")
    if lab.steps_left:
        hint = "--set continue=true prompts it on"
        if program.params["continue"]:
            hint = f"{IDLE_LAUNCHES} prompts in a row led to none"
        steps = f"{len(lab.steps)} of {context.options.steps} steps"
        warn(f"{program.name} stopped after {steps}; {hint}.")


def _stop_if_full(folder: Path, printed: str) -> None:
    """Interrupt the run of a program that may have failed, or given up, for want of room."""
    if lack := lack_of_room(folder, printed):
        raise RunStopped(f"the disk that holds {folder} {lack}.")


def _warn_of_network(program: Program, context: RunContext) -> None:
    if not program.behind_gateway:
        warn(f"{program.name} has the network, and the run is marked so; see --set gateway=true.")
    elif why := way_around_gateway(context.agent_sandbox, context.task.spec.sandbox.network):
        warn(f"{program.name} has the network, since {why}. The run is marked so.")


def _launch_until_done(hosted: "_Host", lab: Lab, prompt_on: bool) -> None:
    with closing(hosted):
        again, idle = False, 0
        while idle < IDLE_LAUNCHES:
            before = len(lab.steps)
            hosted.launch(again)
            if not lab.steps_left or not prompt_on:
                return
            again, idle = True, 0 if len(lab.steps) > before else idle + 1


class _Host:
    """A program's folders, its transcript, and the server behind its `evaluate`."""

    def __init__(self, run: OpenRun, program: Program, workspace: Workspace) -> None:
        lab = self._lab = run.lab
        self._context = run.context
        self._program = program
        self._workspace = workspace
        self._copy = WorkingCopy(self._context.task, workspace, program.first_code(lab))
        own = [workspace.folder / name for name in ("home", "tools", "socket")]
        for folder in own:
            folder.mkdir(mode=0o700)
        self._home, self._tools, self._socket_dir = own
        python = self._context.task.environment.bin / "python"
        self._gateway: Gateway | None = None
        if program.behind_gateway:
            self._gateway = Gateway(run, program, self._tools, python)
            program.variables = self._gateway.variables(program.variables)
        program.setup(self._home, lab)
        self._transcript = Transcript(lab, run.context.log, program)
        self._steps_at_start = len(lab.steps)
        self._server = EvaluationServer(self._tools, self._socket_dir, self._copy.folder, python)

    def launch(self, again: bool) -> None:
        """Run the program once. If it fails with budget left, raise, so the run can be resumed."""
        program, transcript = self._program, self._transcript
        program.failure, transcript.last_text = None, ""
        line, text = program.line(self._lab, again), prompt_for(self._lab, program)
        prompt = self._tools / "prompt.md"
        prompt.write_text(text, encoding="utf-8")
        transcript.note(AgentActed(kind="prompt", command=line, response=text))
        with self._started(line, prompt) as launch:
            stalled = self._serve(launch)
            for chunk in launch.interrupt():
                transcript.feed(chunk)
            done = launch.finished()
        transcript.feed(b"\n")
        transcript.poll_logs(self._home)
        code, stderr = (done.exit_code, done.stderr) if done else (None, None)
        transcript.note(AgentActed(kind="exit", exit_code=code, response=stderr))
        self._admit_unknown_usage()
        if ending := self._ending():
            raise ending
        if self._lab.steps_left and (failure := self._failure(done, stalled)):
            raise FmlbenchError(
                f"{program.name} {failure}\nIts steps are kept; go on with "
                f"`fmlbench resume {self._lab.run_id}`."
            )

    def _started(self, line: str, prompt: Path) -> AbstractContextManager[Launch]:
        pipes = Path(tempfile.mkdtemp(dir=self._workspace.folder))
        command = self._command(line, prompt, pipes)
        if self._gateway:
            return self._gateway.launch(command, prompt, pipes)
        return closing(Launch(command, prompt, pipes))

    def _ending(self) -> BudgetSpent | FmlbenchError | None:
        """Return what ends the run because of the program's model calls, if anything does."""
        spent = self._transcript.overspent and self._transcript.overspent.reason
        if self._gateway:
            self._context.log.raise_if_stopped()  # as the gateway's thread may have done
            if self._gateway.meter.is_flooded:
                return too_many_calls(self._program.name)
            spent = spent or self._gateway.meter.spent
        return BudgetSpent(self._lab.stop_reason or spent) if spent else None

    def _command(self, line: str, prompt: Path, pipes: Path) -> Command:
        context, program, tmp = self._context, self._program, self._workspace.tmp
        variables = context.task.variables(self._home) | {"TMPDIR": str(tmp)}
        variables |= {"FMLBENCH_PROMPT": str(prompt), "FMLBENCH_SEED": str(context.options.seed)}
        variables |= context.task.gpu(context.config.sandbox, context.config.store).variables
        variables["FMLBENCH_SOURCE"] = str(self._copy.folder)
        variables |= program.variables
        variables["PATH"] = os.pathsep.join([str(self._tools), variables["PATH"]])
        del variables["FMLBENCH_DATA"]
        writable = [self._copy.folder, self._home, self._socket_dir, tmp, pipes]
        # As for a stage with no data, but with the network, unless the gateway takes that away.
        access = context.task.access(writable, context.config.store)
        readable = (*access.readable, *map(str, [self._tools, *program.readable]))
        return Command(
            line,
            self._copy.folder,
            variables,
            math.inf,  # `_serve` keeps the time
            context.agent_sandbox,
            dataclasses.replace(access, readable=readable, network=True),
            int(_SHARE_OF_MEMORY * (cgroup_share() or psutil.virtual_memory().total)),
            _DISK_BYTES,
        )

    def _serve(self, launch: Launch) -> bool:
        """Serve the program until it has ended or has to. Return whether it took too long."""
        lab, last_step = self._lab, time.monotonic()
        while True:
            steps = len(lab.steps)
            patience = self._program.params["patience"]
            if not lab.steps_left:
                patience = min(patience, _SECONDS_TO_WIND_UP)
            with self._context.announce(steps + 1, f"{self._program.name} to take a step"):
                news = self._next_news(launch, last_step + patience)
            if news != "request":
                return news == "stalled"
            self._server.serve_one(self._answer)
            if len(lab.steps) > steps:
                last_step = time.monotonic()

    def _next_news(self, launch: Launch, deadline: float) -> Literal["request", "stalled", "end"]:
        """Keep the transcript until the program asks for a step, runs out of time, or is done."""
        transcript, server, next_poll = self._transcript, self._server.fileno(), 0.0
        while not launch.finished():
            if self._ending() or self._context.budget.seconds_left() <= 0:
                break
            if time.monotonic() > deadline:
                return "stalled"
            asked = server in wait([launch.fileno(), server], _POLL_SECONDS)
            transcript.feed(launch.read())  # first, since it belongs to the coming step
            if asked or time.monotonic() > next_poll:
                transcript.poll_logs(self._home)
                next_poll = time.monotonic() + _SECONDS_BETWEEN_POLLS
            if asked:
                return "request"
        return "end"

    def _answer(self, request: EvaluateRequest) -> EvaluateResponse:
        options = self._context.options
        if options.max_tokens or options.max_cost_usd:
            self._admit_unknown_usage()  # which stops the run
        try:
            return answer(self._lab, self._copy, request)
        except BudgetSpent:
            return EvaluateResponse(text=SPENT, status=2)

    def _admit_unknown_usage(self) -> None:
        """Log a call of unknown size for a program that reports none, or it would look free.

        This waits for a step, since a tool may start before the call that asked for it has ended.
        """
        is_counted = self._program.is_metered or self._transcript.has_usage
        if len(self._lab.steps) > self._steps_at_start and not is_counted:
            self._transcript.count(ModelCalled(model=self._lab.model))

    def _failure(self, done: ProcessResult | None, stalled: bool) -> str | None:
        """Say how the program failed, if it did."""
        if stalled or not done:
            waited = duration(self._program.params["patience"])
            return f"took no step for {waited}, and was stopped; `patience` sets that time."
        if done.limit_hit == "memory":
            return f"used over {_SHARE_OF_MEMORY:.0%} of the memory."
        if done.limit_hit:
            return f"wrote over {_DISK_BYTES // 10**9} GB."
        if not done.exit_code and not self._program.failure:
            return None
        message = self._program.failure or f"{self._transcript.last_text}\n{done.stderr}"
        message = one_line(without_secrets(message, known_secrets()).strip()[-600:], 600)
        return f"failed with exit status {done.exit_code}: {message or 'it printed nothing'}"

    def close(self) -> None:
        self._server.close()
        if self._gateway:
            self._gateway.close()
