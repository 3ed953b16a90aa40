"""The supervisor's side of warm starts: it keeps the warm processes, and picks one for a stage."""

import json
import sys
from typing import TYPE_CHECKING

from fmlbench.execution.children import Children
from fmlbench.execution.launch import Launch
from fmlbench.execution.warm.script import Script, plain_script

if TYPE_CHECKING:
    from fmlbench.execution.warm.process import WarmProcess


class WarmStarts:
    """One warm process for each set of modules and environment variables."""

    def __init__(self) -> None:
        self.pids: set[int] = set()  # of those that are alive
        self._processes: dict[str, WarmProcess] = {}

    def warm_up(self, launch: Launch, children: Children) -> str | None:
        """Have a warm process ready for a command. Return why that cannot be done, if so."""
        from fmlbench.execution.warm.process import WarmProcess

        if sys.platform != "linux":
            return "warm starts need Linux"
        if not (script := plain_script(launch.request["line"])):
            return "it is more than `python script.py` with plain arguments"
        children.reap()
        if self._living_process(launch, script):
            return None
        try:
            process = WarmProcess(launch, script.python, _variables(launch, script))
            self._processes[_key(launch, script)] = process
            self.pids.add(process.pid)
        except OSError as error:
            return str(error)
        finally:
            children.end_all()
        return None

    def start(self, launch: Launch, children: Children, out: int, err: int) -> list[int]:
        """Start a command warm, and return its process groups, of which its own comes first.

        Where that cannot be done there are none, and nothing of the command has run.
        """
        script = plain_script(launch.request["line"]) if launch.request["preload"] else None
        if not (script and (process := self._living_process(launch, script))):
            return []
        try:
            return process.fork(launch, script.argv, out, err)
        except OSError:
            self.pids.discard(process.pid)
            children.end_all()
            children.forget_usage()
            return []

    def _living_process(self, launch: Launch, script: Script) -> "WarmProcess | None":
        process = self._processes.get(_key(launch, script))
        return process if process and process.pid in self.pids else None


def _key(launch: Launch, script: Script) -> str:
    identity = [launch.request["preload"], script.python, _variables(launch, script)]
    return json.dumps(identity, sort_keys=True)


def _variables(launch: Launch, script: Script) -> dict[str, str]:
    return {**launch.request["env"], **script.variables}
