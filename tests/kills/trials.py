"""Brings a scenario to its end in spite of a fault that strikes again and again, and checks it."""

import shutil
import sys
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from fmlbench import FmlbenchError
from kills import logs as read
from kills.faults import PLACES, Fault
from kills.model import RepeatableModel
from kills.processes import launch, left_after

from model_server import KEY
from support import ROOT

LOST = "Finished steps, calls and confirmations that were lost or changed"
REPEATED = "Logged calls that were made again"
UNLOGGED = "Calls missing from the log, beyond those under way"
LEFT = "Processes left"
FAILED = "Commands that hung, or failed when nothing disturbed them"
DIFFERENT = "Results that differ from the undisturbed one"
DAMAGED = "Stores that cannot be read, or that `verify` refuses"
BLAMED = "Runs that were logged as failed, and not as interrupted"
UNCLEAR = "Commands that a full disk stopped without a plain word of it"
CHECKS = (LOST, REPEATED, UNLOGGED, LEFT, FAILED, DIFFERENT, DAMAGED, BLAMED, UNCLEAR)

_SECONDS_TO_LINGER = 20  # an outside program alone gets five to wind up
_SECONDS_TO_END = 180
_MOST_STEPS = 24
_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "WECO_API_KEY")


@dataclass
class Tally:
    strikes: Counter = field(default_factory=Counter)  # by phase
    stopped: int = 0  # commands that a strike brought to an early end
    trials: int = 0
    longest_linger: float = 0
    problems: list = field(default_factory=list)  # each is one of the CHECKS, and its details


def disturb(make_scenario, make_fault, strikes, folder, rng):
    """Run a scenario once in peace, and then as often as it takes to strike so many times."""
    tally = Tally()
    with RepeatableModel() as model:
        scenario = make_scenario(folder, model, min(max(strikes, 4), _MOST_STEPS))
        calm = Trial(scenario, model, folder / "calm", tally, rng)
        calm.play(Fault, 0, None)
        while (left := strikes - tally.strikes.total()) and not tally.problems:
            tally.trials += 1
            trial = Trial(scenario, model, folder / f"trial-{tally.trials}", tally, rng)
            try:
                trial.play(make_fault, left, calm)
            except FmlbenchError as error:  # in reading the store
                tally.problems.append((DAMAGED, str(error)))
    return tally


class Trial:
    """One scenario from an empty store and an empty cache to its end."""

    def __init__(self, scenario, model, folder, tally, rng):
        self._scenario, self._model, self._folder = scenario, model, folder
        self._tally, self._rng = tally, rng
        self._store, self._cache = (folder / place / "fmlbench" for place in PLACES)
        self._output, self._attempts = folder / "output", 0
        self._earlier_runs, self._must_keep = set(), set()
        self._story, self.logs = [], {}
        self.changes = []  # the seconds into the last command at which its work showed
        for name in (*PLACES, "home"):
            (folder / name).mkdir(parents=True)

    def play(self, make_fault, most_strikes, calm):
        """Play it. `calm` is the undisturbed trial, which gives the pace and the right result."""
        with closing(make_fault(self._folder)) as fault:
            if self._scenario.before:
                self._run(self._scenario.before, FAILED)
                self.logs = read.read_logs(self._store)
                self._earlier_runs = set(self.logs)
                self._model.new_replies()
            limit = self._tally.strikes.total() + most_strikes
            while self._attempt(fault, calm, self._tally.strikes.total() < limit):
                if self._tally.problems:
                    break
            if calm and not self._tally.problems:
                self._compare_with(calm)
            self._run(["verify"], DAMAGED)
        shutil.rmtree(self._folder)

    def _attempt(self, fault, calm, may_strike):
        """Start the command or resume its run, and tell whether the fault struck."""
        self._attempts += 1
        sizes, builds, phase = read.log_sizes(self._store), read.builds(self._cache), None
        # New interpreters differ in the order of their sets, and can be killed as they import.
        process = self._launch(self._next_command(), cold=calm and self._rng.random() < 0.03)
        if not calm:
            self.changes = list(self._watch(process))
        elif may_strike and self._wait_for_a_moment(process, calm.changes):
            grown = dict(read.log_sizes(self._store).items() - sizes.items())
            phase = read.phase_of(grown, read.builds(self._cache) - builds)
            self._story.append(f"{fault.strike(process, self._rng) or 'struck'} in {phase}")
        self._wait(process)
        if phase:
            self._tally.stopped += process.exitcode != 0
            if process.exitcode or fault.may_be_survived:
                self._tally.strikes[phase] += 1
            if process.exitcode and not fault.is_explained_by(printed := self._printed()):
                self._problem(UNCLEAR, printed)
            seen = read.read_logs(self._store)
            self._must_keep |= read.paid_for(seen, but_last_write=fault.loses_last_write)
            fault.mend(self._rng)
        elif process.exitcode:
            self._problem(FAILED, self._printed())
        self._check_logs(calm, struck=bool(phase))
        return bool(phase)

    def _next_command(self):
        runs = sorted(read.runs_in(self.logs).keys() - self._earlier_runs)
        return ["resume", *runs] if runs and self._scenario.is_resumed else self._scenario.command

    def _watch(self, process, seconds=_SECONDS_TO_END):
        """Yield the time since the start whenever the command's work shows on the disk."""
        start, before = time.monotonic(), self._progress()
        while process.is_alive() and time.monotonic() < start + seconds:
            time.sleep(0.005)
            if (now := self._progress()) != before:
                before = now
                yield time.monotonic() - start

    def _progress(self):
        return read.log_sizes(self._store), self._scenario.builds and read.builds(self._cache)

    def _wait_for_a_moment(self, process, changes):
        """Wait for a random moment, mostly soon after some work, and tell whether it is alive."""
        rng = self._rng
        if rng.random() < 0.1:
            process.join(rng.uniform(0, changes[0]))
        else:
            times = range(rng.randint(1, 4))
            list(zip(times, self._watch(process), strict=False))
            process.join(rng.uniform(0, 2 * (changes[-1] - changes[0]) / len(changes)))
        return process.is_alive()

    def _check_logs(self, calm, struck):
        held, self.logs = read.logged_replies(self.logs), read.read_logs(self._store)
        if lost := self._must_keep - read.paid_for(self.logs):
            self._problem(LOST, f"{len(lost)} events")
        self._must_keep = read.paid_for(self.logs)
        for ended in read.of_type("run_ended", self.logs):
            if ended["status"] == "failed":
                self._problem(BLAMED, ended.get("error"))
        asked = self._model.new_replies()
        if calm:
            # A search may well ask the same twice, so what counts is how often it still has to.
            due = read.logged_replies(calm.logs) - held
            if again := [reply for reply in asked - due if reply in held]:
                self._problem(REPEATED, again)
        unlogged = asked - (read.logged_replies(self.logs) - held)
        if unlogged.total() > (self._scenario.calls_at_once if struck else 0):
            self._problem(UNLOGGED, unlogged)

    def _compare_with(self, calm):
        found, right = read.result_of(self.logs), read.result_of(calm.logs)
        if not self._scenario.brief:
            found += read.logged_replies(self.logs)
            right += read.logged_replies(calm.logs)
        if not self._scenario.is_repeatable:
            found, right = (
                Counter(rows[-1].get("status") for rows in each.logs.values())
                for each in (self, calm)
            )
        if found != right:
            self._problem(DIFFERENT, f"{[*found - right][:3]} in place of {[*right - found][:3]}")

    def _run(self, command, check):
        process = self._launch(command)
        self._wait(process)
        if process.exitcode:
            self._problem(check, self._printed())

    def _launch(self, command, cold=False):
        """Start a command with none of the user's keys, settings and package indexes."""
        python, home, index = Path(sys.executable), self._folder / "home", self._model.address
        variables = {
            "PATH": f"{python.parent}:{python.resolve().parent}:/usr/bin:/bin",
            "PYTHONPATH": ROOT,
            "FMLBENCH_STORE": self._store,
            "FMLBENCH_CACHE": self._cache,
            "XDG_CACHE_HOME": self._cache.parent,  # uv's own shares the disk, as it usually does
            "UV_PYTHON_DOWNLOADS": "never",
            **dict.fromkeys(("HOME", "TMPDIR", "XDG_CONFIG_DIRS"), home),
            **dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), f"{index}/simple"),
            **dict.fromkeys(_KEYS, KEY),
        }
        if self._scenario.brief:
            ended = [row["step"] for row in read.of_type("step_ended", self.logs)]
            variables |= self._scenario.brief(self._attempts, max(ended, default=0))
        variables = {name: str(value) for name, value in variables.items()}
        return launch(command, variables, self._output, cold=cold)

    def _wait(self, process):
        process.join(_SECONDS_TO_END)
        if process.is_alive():
            self._problem(FAILED, f"It hangs after: {self._printed()}")
            process.kill()
            process.join()
        start = time.monotonic()
        for line in left_after(_SECONDS_TO_LINGER):
            self._problem(LEFT, line)
        self._tally.longest_linger = max(self._tally.longest_linger, time.monotonic() - start)

    def _printed(self):
        return self._output.read_text(errors="replace")[-4000:]

    def _problem(self, check, details):
        self._tally.problems.append((check, f"after {self._story[-4:]}: {details}"))
