"""A model provider on loopback that keeps its own count, and a task that costs almost nothing."""

import http.server
import json
import threading
from collections import Counter
from dataclasses import dataclass, field

from support import edit_task, rows, write_task

KEY = "sk-test-0123456789abcdef"
KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")


@dataclass
class Say:
    text: str = "Hello."
    ending: str = "stop"  # or length, refusal, or error, which OpenRouter sends with HTTP 200


@dataclass
class Raw:
    """An answer that is not counted. Status 0 hangs up."""

    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "no"}})
    headers: dict = field(default_factory=lambda: {"retry-after": "0"})


class ModelServer(http.server.ThreadingHTTPServer):
    """Plays `script`, and then whatever `answer(prompt)` returns: a Say, a Raw or a text."""

    def __init__(self, shape="openai"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.shape, self.script, self.answer = shape, [], lambda prompt: Say()
        self.requests, self.headers, self.prompts, self.count = [], [], [], Counter()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.options = ("--model", "local-model", "--base-url", self.url)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def respond(self, request, headers):
        prompt = request["messages"][-1]["content"]
        self.requests.append(request)
        self.headers.append(headers)
        self.prompts.append(prompt)
        said = self.script.pop(0) if self.script else self.answer(prompt)
        if isinstance(said, Raw):
            return said
        said = Say(said) if isinstance(said, str) else said
        fresh, read, written = 600 + len(prompt), 300, 100
        shown, thought = len(said.text), 7
        self.count.update(
            input_tokens=fresh + read + written,
            cached_input_tokens=read,
            cache_write_tokens=written,
            output_tokens=shown + thought,
            reasoning_tokens=thought,
        )
        shaped = _messages if self.shape == "anthropic" else _chat
        return Raw(200, shaped(self.shape, said, fresh, read, written, shown, thought))


def _chat(shape, said, fresh, read, written, shown, thought):
    usage = {
        "prompt_tokens": fresh + read + written,
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "completion_tokens": shown + thought,
        "completion_tokens_details": {"reasoning_tokens": thought},
        "total_tokens": fresh + read + written + shown + thought,
    }
    if shape == "gemini":
        usage |= {"completion_tokens": shown, "completion_tokens_details": None}
    if shape == "openrouter":
        usage["cost"] = 0.125
    choice = {"message": {"role": "assistant", "content": said.text}, "finish_reason": said.ending}
    if said.ending == "refusal":
        choice = {"message": {"content": None, "refusal": said.text}, "finish_reason": "stop"}
    if said.ending == "error":
        choice["error"] = {"code": 502, "message": "the upstream provider failed"}
    return {"choices": [choice], "usage": usage}


def _messages(shape, said, fresh, read, written, shown, thought):
    return {
        "type": "message",
        "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": said.text}],
        "stop_reason": {"stop": "end_turn", "length": "max_tokens"}.get(said.ending, said.ending),
        "usage": {
            "input_tokens": fresh,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": shown + thought,
            "output_tokens_details": {"thinking_tokens": thought},
        },
    }


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = "/v1/messages" if self.server.shape == "anthropic" else "/v1/chat/completions"
        raw = self.server.respond(request, self.headers) if self.path == path else Raw(404)
        if raw.status:
            body = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
            self.send_response(raw.status)
            own = {"content-type": "application/json", "content-length": len(body)}
            for name, value in (own | raw.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def shell_task(folder, goal="max", files=None):
    """Its model.py is Python to an agent and shell to the task. A RISK above 0.6 crashes."""
    shell = {
        "repo/model.py": "VAL=0.5\nRISK=0.4\n",
        "repo/train.sh": ". ./model.py\n"
        "case $RISK in 0.[6-9]*) echo too risky >&2; exit 1;; esac\n"
        'echo "$VAL" > "$FMLBENCH_OUT/val"\n',
        "private/score.sh": 'read v < "$FMLBENCH_OUT/val"\n'
        """printf '{"val": {"score": %s}, "test": {"score": %s}}' "$v" "$v"\n""",
    }
    task = write_task(folder, goal, files=shell | (files or {}))
    edit_task(task, "python train.py", ". ./train.sh")
    edit_task(task, "python private/score.py", ". ./private/score.sh")
    return task


def scoring(value, mark=0):
    """A reply whose edit scores `value`, or crashes if that is None."""
    code = "RISK=0.9" if value is None else f"VAL={value}"
    return f"Plan {mark}.\n\nmodel.py\n```python\n# edit {mark}\n{code}\n```\n"


def asks_for_an_edit(prompt):
    return "<<<<<<< SEARCH" in prompt


def steps_of_latest():
    return rows(
        "SELECT step, parent_step, idea, status, val_score, code_hash, reason FROM steps "
        "WHERE run_id = (SELECT arg_max(run_id, started_at) FROM runs) ORDER BY step"
    )
