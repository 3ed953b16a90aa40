"""mini-swe-agent, in a sandboxed copy of the task and behind the gateway."""

import shlex
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fmlbench.errors import InputError
from fmlbench.events import AgentActed, ModelCalled
from fmlbench.external.program import GATEWAY_DEFAULTS, SHARED_DEFAULTS, Program, ProgramEvent
from fmlbench.gateway.upstream import find_upstream
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.llm.completion import dig
from fmlbench.llm.usage import chat_usage, responses_usage

REVISION = 1
DEFAULTS = {"program": "mini", "args": "", **SHARED_DEFAULTS, **GATEWAY_DEFAULTS, "gateway": True}

_HOOK = Path(__file__).parent / "hooks" / "fmlbench_mini.py"
# Its own prompts and settings, but no limit on money or on how long `evaluate` takes.
_FLAGS = (
    f"--agent-class {_HOOK.stem}.Agent --cost-limit 0 --config mini.yaml "
    "--config environment.timeout=2000000"
)
_VARIABLES = {
    "MSWEA_CONFIGURED": "1",
    "MSWEA_SILENT_STARTUP": "1",
    "MSWEA_COST_TRACKING": "ignore_errors",
    # Without these two, it tries to download a price list and a list of headers.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "TYPER_STANDARD_TRACEBACK": "1",
}
_OWN_ENDINGS = ("Submitted", "LimitsExceeded", "TimeExceeded", "RepeatedFormatError")


class MiniSweAgent(Program):
    name = "mini-swe-agent"

    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        if not options.model:
            raise InputError(f"{self.name} has no model of its own. Give --model PROVIDER/NAME.")
        hint = "Install it with `uv tool install mini-swe-agent`, or --set program=PATH."
        program = self.find(self.params["program"], hint)
        server = find_upstream(options.model, options.base_url)
        form = "anthropic" if server.provider == "anthropic" else "openai"
        self._words = [program, *_FLAGS.split(), "--model", f"{form}/{server.name}"]
        self._words += self.words("args")
        self.variables |= _VARIABLES
        if not self.behind_gateway:
            url = server.url.removesuffix("/v1") if form == "anthropic" else server.url
            self.variables[f"{form.upper()}_BASE_URL"] = url
            self.variables[f"{form.upper()}_API_KEY"] = server.key or "none"

    def setup(self, home: Path, lab: Lab) -> None:
        (folder := home / ".hook").mkdir()
        shutil.copy(_HOOK, folder)
        self.variables["PYTHONPATH"] = str(folder)

    def line(self, lab: Lab, again: bool) -> str:
        """It cannot take up a conversation, so `again` starts one with the steps so far."""
        return f'{shlex.join(self._words)} --task "$(cat "$FMLBENCH_PROMPT")"'

    def parse_event(self, record: dict[str, Any]) -> Iterator[ProgramEvent]:
        if "version" in record:
            yield AgentActed(kind="start", response=f"{self.name} {record['version']}")
            return
        message, extra = record["message"], record["message"].get("extra", {})
        if isinstance(response := extra.get("response", message), dict) and "usage" in response:
            read = responses_usage if "output" in response else chat_usage
            yield ModelCalled(model=self.options.model, **asdict(read(response["usage"])))
        if "actions" in extra:
            yield from _turn(message)
        elif "raw_output" in extra:
            output, code = extra["raw_output"], extra["returncode"]
            yield AgentActed(kind="result", response=output, exit_code=code)
        elif extra.get("interrupt_type") == "FormatError":
            yield AgentActed(kind="error", response=str(message["content"]))
        elif "exit_status" in extra and extra["exit_status"] not in _OWN_ENDINGS:
            self.failure = str(extra.get("exception_str") or extra["exit_status"])
            yield AgentActed(kind="error", response=self.failure)


def _turn(message: dict[str, Any]) -> Iterator[AgentActed]:
    """Yield what the model said and ran, from a chat's message or a whole response."""
    said = [dig(item, "content", 0, "text") for item in message.get("output", ())]
    texts = [("thinking", message.get("reasoning_content"))]
    texts += [("message", text) for text in (message.get("content"), *said)]
    for kind, text in texts:
        if text and isinstance(text, str):
            yield AgentActed(kind=kind, response=text)
    for action in message["extra"]["actions"]:
        yield AgentActed(kind="command", command=str(action["command"]))


PROGRAM = MiniSweAgent
