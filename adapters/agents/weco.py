"""Weco's hosted AIDE, which sends the code and each step's output to its cloud."""

import shlex
from pathlib import Path

from fmlbench.errors import InputError, suggest
from fmlbench.external.program import GATEWAY_DEFAULTS, SHARED_DEFAULTS, Program, listed
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.lab.types import Step

REVISION = 1
DEFAULTS = {
    "program": "weco",
    "args": "",
    "sources": "",  # the files to edit, with commas between; by default the suggested ones
    **SHARED_DEFAULTS,
}
ADDED_DEFAULTS = GATEWAY_DEFAULTS

_MOST_FILES, _MOST_KIB_EACH, _MOST_KIB = 10, 200, 500


class Weco(Program):
    name = "weco"
    prompt_template = "task.md"
    own_hosts = ("api.weco.ai",)

    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        hint = "Install it with `pipx install weco`, or --set program=PATH."
        self._program = self.find(self.params["program"], hint)
        self._flags = [*self.model_flag("openai", "anthropic", "gemini"), *self.words("args")]
        self.variables |= [self.key("WECO_API_KEY")]
        if options.max_tokens or options.max_cost_usd or options.base_url:
            raise InputError(
                "weco calls its model in its own cloud and reports no tokens, so it takes no "
                "--max-tokens, --max-cost or --base-url."
            )

    def first_code(self, lab: Lab) -> Step:
        return lab.best  # it starts a new tree there

    def setup(self, home: Path, lab: Lab) -> None:
        self._sources = listed(self.params["sources"]) or list(lab.task.suggested)
        files = lab.baseline.files
        for path in self._sources:
            if path not in files:
                raise InputError(f"sources names {path}, no editable file. {suggest(path, files)}")
        sizes = [len(files[path].encode()) / 1024 for path in self._sources]
        if len(sizes) > _MOST_FILES or max(sizes) > _MOST_KIB_EACH or sum(sizes) > _MOST_KIB:
            raise InputError(
                f"Weco takes {_MOST_FILES} files, of {_MOST_KIB_EACH} KiB each and {_MOST_KIB} KiB "
                f"together; these are {len(sizes)}, of {sum(sizes):.0f} KiB. Choose some with "
                "--set sources=A,B."
            )

    def line(self, lab: Lab, again: bool) -> str:
        words = [self._program, "run", "--sources", *self._sources]
        words += ["--eval-command", "evaluate --brief", "--metric", lab.task.metric]
        words += ["--goal", f"{lab.task.goal}imize", "--steps", str(lab.steps_left)]
        words += ["--output", "plain", "--no-open", "--apply-change", *self._flags]
        places = '--log-dir "$HOME/runs" --additional-instructions "$FMLBENCH_PROMPT"'
        return f"{shlex.join(words)} {places}"


PROGRAM = Weco
