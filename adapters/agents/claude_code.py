"""Claude Code, in a sandboxed copy of the task."""

import json
import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from fmlbench.events import AgentActed
from fmlbench.external.program import GATEWAY_DEFAULTS, SHARED_DEFAULTS, Program, ProgramEvent
from fmlbench.external.usage import UsageTotals, priced_as_many
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions

REVISION = 1
DEFAULTS = {"program": "claude", "args": "", **SHARED_DEFAULTS}
ADDED_DEFAULTS = GATEWAY_DEFAULTS

# Partial messages carry each call's tokens. Unlike skipping permissions, dontAsk works as root.
_FLAGS = (
    "-p --output-format stream-json --verbose --include-partial-messages --permission-mode dontAsk "
    "--allowedTools Bash,Edit,Write,Read,Glob,Grep,NotebookEdit,Task"
)
_WEB_TOOLS = "WebFetch,WebSearch"
# Its sub-agents and side calls would ask for other models.
_MODEL_VARIABLES = (
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
)
_LONGEST_COMMAND_MS = str(2**31 - 1)  # `evaluate` takes as long as the task's stages do


class ClaudeCode(Program):
    name = "claude-code"

    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        hint = "Install it with `npm install -g @anthropic-ai/claude-code`, or --set program=PATH."
        program = self.find(self.params["program"], hint)
        web = f" --disallowedTools {_WEB_TOOLS}" if self.behind_gateway else f",{_WEB_TOOLS}"
        flags = [*f"{_FLAGS}{web}".split(), *self.model_flag("anthropic"), *self.words("args")]
        self._words = [program, *flags]
        if self.upstream:
            self.variables |= dict.fromkeys(_MODEL_VARIABLES, self.upstream.name)
        else:
            self.variables |= [self.key("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")]
        self.variables |= {
            "BASH_DEFAULT_TIMEOUT_MS": _LONGEST_COMMAND_MS,
            "BASH_MAX_TIMEOUT_MS": _LONGEST_COMMAND_MS,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "SHLVL": "1",  # or bash, on a socket, asks for start-up files that it may not read
        }
        if url := options.base_url or os.environ.get("ANTHROPIC_BASE_URL"):
            self.variables["ANTHROPIC_BASE_URL"] = url.rstrip("/").removesuffix("/v1")
        self._usage_totals = UsageTotals()
        self._open_calls: dict[str | None, dict[str, Any]] = {}  # by sub-agent

    def line(self, lab: Lab, again: bool) -> str:
        return shlex.join([*self._words, "--continue"] if again else self._words)

    def parse_event(self, record: dict[str, Any]) -> Iterator[ProgramEvent]:
        match record["type"]:
            case "system" if record["subtype"] == "init":
                message = f"Claude Code {record['claude_code_version']}, {record['model']}"
                yield AgentActed(kind="start", response=message)
            case "stream_event":
                yield from self._usage(record["event"], record.get("parent_tool_use_id"))
            case "assistant" | "user" if isinstance(record["message"]["content"], list):
                yield from filter(None, map(_entry, record["message"]["content"]))
            case "result":
                totals: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
                for model, usage in record.get("modelUsage", {}).items():
                    totals[self.logged_name("anthropic", model)].update(_total(usage))
                yield from (
                    priced_as_many(rest, self.options.pricing)
                    for rest in self._usage_totals.rest(totals)
                )
                self.failure = None
                if record["is_error"]:
                    self.failure = str(record.get("result") or record["subtype"])
                    yield AgentActed(kind="error", response=self.failure)

    def _usage(self, event: dict[str, Any], agent: str | None) -> Iterator[ProgramEvent]:
        """Join the two events that carry one call's tokens."""
        if event["type"] == "message_start":
            self._open_calls[agent] = event["message"]
        elif event["type"] == "message_delta":
            message = self._open_calls.pop(agent)
            usage = message["usage"] | {k: n for k, n in event["usage"].items() if n}
            names = ("input", "cache_read_input", "cache_creation_input", "output")
            counts = _counts(*(usage.get(f"{name}_tokens") or 0 for name in names))
            yield self._usage_totals.call(self.logged_name("anthropic", message["model"]), counts)


def _entry(block: dict[str, Any]) -> AgentActed | None:
    match block["type"]:
        case "text":
            return AgentActed(kind="message", response=block["text"])
        case "thinking":
            return AgentActed(kind="thinking", response=block["thinking"])
        case "tool_use" if block["name"] == "Bash":
            return AgentActed(kind="command", command=block["input"]["command"])
        case "tool_use":
            arguments = json.dumps(block["input"], ensure_ascii=False)
            return AgentActed(kind="tool", response=f"{block['name']} {arguments}")
        case "tool_result":
            text = block.get("content", "")
            if isinstance(text, list):
                text = "\n".join(part.get("text", "") for part in text)
            failed = block.get("is_error") and re.match(r"Exit code (\d{1,3})\b", text)
            code = int(failed[1]) if failed else None
            return AgentActed(kind="result", response=text, exit_code=code)
    return None


def _total(usage: dict[str, Any]) -> dict[str, int]:
    names = ("input", "cacheReadInput", "cacheCreationInput", "output")
    return _counts(*(usage.get(f"{name}Tokens") or 0 for name in names))


def _counts(fresh: int, cached: int, written: int, output: int) -> dict[str, int]:
    return {
        "input_tokens": fresh + cached + written,
        "cached_input_tokens": cached,
        "cache_write_tokens": written,
        "output_tokens": output,
    }


PROGRAM = ClaudeCode
