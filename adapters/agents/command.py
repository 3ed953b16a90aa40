"""Any program that can edit files and run `evaluate`, given as --set run=COMMAND."""

import os
import shlex
from pathlib import Path
from typing import Any

from fmlbench.errors import InputError
from fmlbench.events import ModelCalled
from fmlbench.external.program import GATEWAY_DEFAULTS, SHARED_DEFAULTS, Program, ProgramEvent
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions

REVISION = 1
DEFAULTS = {"run": "", **SHARED_DEFAULTS}
ADDED_DEFAULTS = GATEWAY_DEFAULTS

_SHELL_OPERATORS = {"&&", "||", "|", ";", "&", "<", ">", ">>", "2>&1"}


class AnyProgram(Program):
    name = "command"

    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        if not (words := self.words("run")):
            raise InputError('command needs a program: --set run="python $PWD/agent.py".')
        if operators := _SHELL_OPERATORS.intersection(words):
            raise InputError(f"run takes one program, so {min(operators)} needs sh -c '...'.")
        for word in words[:2]:
            named_as_a_file = word is not words[0] or "/" in word
            if named_as_a_file and os.path.isfile(word) and not os.path.isabs(word):
                raise InputError(
                    f"The program starts in its own copy of the task, so write {word} as "
                    f"{os.path.abspath(word)}."
                )
        words[:2] = map(os.path.expanduser, words[:2])
        words[0] = self.find(words[0], "run takes an executable file and its arguments.")
        self.readable += [Path(script) for script in words[1:2] if os.path.isfile(script)]
        self._words = words
        given = {"FMLBENCH_MODEL": options.model, "FMLBENCH_BASE_URL": options.base_url}
        self.variables |= {name: value for name, value in given.items() if value}

    def line(self, lab: Lab, again: bool) -> str:
        self.variables["FMLBENCH_STEPS_LEFT"] = str(lab.steps_left)
        return shlex.join(self._words)

    def parse_event(self, record: dict[str, Any]) -> list[ProgramEvent] | None:
        if record.pop("type") != "usage":
            return None
        return [ModelCalled.model_validate({"model": self.options.model} | record)]


PROGRAM = AnyProgram
