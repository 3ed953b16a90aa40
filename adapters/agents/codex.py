"""OpenAI's Codex, in a sandboxed copy of the task."""

import contextlib
import json
import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli_w

from fmlbench.events import AgentActed
from fmlbench.external.lines import MISSHAPEN, Lines, json_object
from fmlbench.external.program import GATEWAY_DEFAULTS, SHARED_DEFAULTS, Program, ProgramEvent
from fmlbench.external.untrusted import entries
from fmlbench.external.usage import UsageTotals, priced_as_many
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions

REVISION = 1
DEFAULTS = {"program": "codex", "args": "", **SHARED_DEFAULTS}
ADDED_DEFAULTS = GATEWAY_DEFAULTS

# Its own sandbox cannot start inside ours, and would keep `evaluate` from the harness.
_FLAGS = "--json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox"
_COUNTS = {
    "input_tokens": "input_tokens",
    "cached_input_tokens": "cached_input_tokens",
    "cache_write_tokens": "cache_write_input_tokens",
    "output_tokens": "output_tokens",
    "reasoning_tokens": "reasoning_output_tokens",
}
_SESSIONS = ".codex/sessions/"
_MOST_NAMES = 10_000
_BYTES_PER_POLL = 16 * 2**20


class Codex(Program):
    name = "codex"

    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        hint = "Install it with `npm install -g @openai/codex`, or --set program=PATH."
        self._program = self.find(self.params["program"], hint)
        self._flags = [*_FLAGS.split(), *self.model_flag("openai"), *self.words("args")]
        self._model = options.model
        if not self.behind_gateway:
            self.variables["CODEX_API_KEY"] = self.key("CODEX_API_KEY", "OPENAI_API_KEY")[1]
        self._usage_totals = UsageTotals()
        self._total: dict[str, int] | None = None
        self._read: Counter[str] = Counter()
        self._lines: defaultdict[str, Lines] = defaultdict(Lines)

    def setup(self, home: Path, lab: Lab) -> None:
        url = self.options.base_url or os.environ.get("OPENAI_BASE_URL")
        if self.behind_gateway:
            url = self.variables["OPENAI_BASE_URL"]
            self.variables["CODEX_API_KEY"] = self.variables["OPENAI_API_KEY"]
        provider = {"name": "api", "env_key": "CODEX_API_KEY", "wire_api": "responses"}
        settings = {
            "allow_login_shell": False,  # which would take `evaluate` off the PATH
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False},
            "model_provider": "api",
            "model_providers": {"api": provider | {"base_url": url or "https://api.openai.com/v1"}},
        }
        if self.behind_gateway:
            settings["web_search"] = "disabled"
        (home / ".codex").mkdir()
        (home / ".codex" / "config.toml").write_text(tomli_w.dumps(settings), encoding="utf-8")

    def line(self, lab: Lab, again: bool) -> str:
        verb = ["exec", "resume", "--last"] if again else ["exec"]
        return shlex.join([self._program, *verb, *self._flags, "-"])

    def parse_event(self, record: dict[str, Any]) -> Iterator[ProgramEvent]:
        match record["type"]:
            case "item.started" if record["item"]["type"] == "command_execution":
                yield AgentActed(kind="command", command=record["item"]["command"])
            case "item.completed":
                yield _entry(record["item"])
            case "turn.completed":
                self._total = _counts(record["usage"])
            case "turn.failed":
                self.failure = str(record["error"]["message"])
            case "error":
                yield AgentActed(kind="error", response=record["message"])

    def poll_logs(self, home: Path) -> Iterator[ProgramEvent]:
        """Read each call from its session files, since it prints its tokens only at the end."""
        for line in self._new_lines(home):
            with contextlib.suppress(*MISSHAPEN):
                yield from self._noted(json_object(line) or {})
        if total := self._total:  # only now, so that no call is counted after its total
            self._total = None
            with contextlib.suppress(*MISSHAPEN):
                for rest in self._usage_totals.rest({self._model: total}):
                    yield priced_as_many(rest, self.options.pricing)

    def _new_lines(self, home: Path) -> list[bytes]:
        def enter(path: str) -> bool:
            return path == ".codex" or f"{path}/".startswith(_SESSIONS)

        lines, room = [], _BYTES_PER_POLL
        with contextlib.suppress(OSError):
            for entry in entries(home, _MOST_NAMES, enter):
                path = entry.path
                if path.startswith(_SESSIONS) and entry.status.st_size > self._read[path]:
                    with entry.open() as file:
                        file.seek(self._read[path])
                        chunk = file.read(room)
                    self._read[path] += len(chunk)
                    room -= len(chunk)
                    lines += self._lines[path].feed(chunk)
        return lines

    def _noted(self, record: dict[str, Any]) -> Iterator[ProgramEvent]:
        payload = record["payload"]
        match record["type"]:
            case "session_meta":
                yield AgentActed(kind="start", response=f"Codex {payload['cli_version']}")
            case "turn_context":
                self._model = self.logged_name("openai", payload["model"])
            case "token_usage_record":
                model = self.logged_name("openai", payload["model"])
                yield self._usage_totals.call(model, _counts(payload["usage"]))


def _entry(item: dict[str, Any]) -> AgentActed:
    match item["type"]:
        case "agent_message":
            return AgentActed(kind="message", response=item["text"])
        case "reasoning":
            return AgentActed(kind="thinking", response=item["text"])
        case "command_execution":
            output = item["aggregated_output"]
            return AgentActed(kind="result", response=output, exit_code=item["exit_code"])
        case "error":
            return AgentActed(kind="error", response=item["message"])
    return AgentActed(kind="tool", response=json.dumps(item, ensure_ascii=False))


def _counts(usage: dict[str, Any]) -> dict[str, int]:
    return {ours: usage[theirs] for ours, theirs in _COUNTS.items() if theirs in usage}


PROGRAM = Codex
