"""A model provider on loopback that keeps its own count, and a task that costs almost nothing."""

import base64
import contextlib
import http.server
import json
import struct
import threading
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from support import edit_task, rows, write_task

KEY = "sk-test-0123456789abcdef"
KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")
PATHS = {"anthropic": "/v1/messages", "responses": "/v1/responses"}
SIGNED = "signed-reasoning"  # what a model wants back with the results of its tool calls


@dataclass
class Say:
    text: str = "Hello."
    ending: str = "stop"  # or length, refusal, or error, which OpenRouter sends with HTTP 200
    calls: tuple = ()  # of tools, each as (name, arguments)


@dataclass
class Raw:
    """An answer that is not counted. Status 0 hangs up. A body that is an iterator is streamed."""

    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "no"}})
    headers: dict = field(default_factory=lambda: {"retry-after": "0"})


class ModelServer(http.server.ThreadingHTTPServer):
    """Plays `script`, and then whatever `answer(prompt)` returns: a Say, a Raw or a text.

    A GET is answered from `pages`, by its path. There is no list of models unless it is put there.
    """

    def __init__(self, shape="openai"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.shape, self.script, self.answer = shape, [], lambda prompt: Say()
        self.requests, self.headers, self.prompts, self.count = [], [], [], Counter()
        self.pages, self.paths = {}, []
        self.context = None  # the tokens to which it cuts a prompt, without a word
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.options = ("--model", "local-model", "--base-url", self.url)
        self.post_path = PATHS.get(shape, "/v1/chat/completions")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def respond(self, request, headers):
        turns = request["input" if self.shape == "responses" else "messages"]
        prompt = text_in(turns[-1])
        self.requests.append(request)
        self.headers.append(headers)
        self.prompts.append(prompt)
        said = self.script.pop(0) if self.script else self.answer(prompt)
        if isinstance(said, Raw):
            return said
        said = Say(said) if isinstance(said, str) else said
        fresh, read, written = 600 + len(text_in([request.get("system"), turns])), 300, 100
        if self.context:
            fresh = min(fresh, self.context - read - written)
        shown, thought = len(said.text), 7
        self.count.update(
            input_tokens=fresh + read + written,
            cached_input_tokens=read,
            cache_write_tokens=written,
            output_tokens=shown + thought,
            reasoning_tokens=thought,
        )
        calls = [(f"call_{len(turns)}_{n}", *call) for n, call in enumerate(said.calls)]
        shaped = {"anthropic": _messages, "responses": _response}.get(self.shape, _chat)
        body = shaped(self.shape, said, calls, fresh, read, written, shown, thought)
        if self.post_path.endswith("/invoke-with-response-stream"):
            return bedrock_stream(message_events(body))
        if request.get("stream"):
            return event_stream(message_events(body))
        return Raw(200, body)


def text_in(part):
    """The text of a message, a block or a list of them, in any of the forms."""
    if isinstance(part, list):
        return "".join(map(text_in, part))
    if isinstance(part, dict):
        return text_in([part.get(key) for key in ("content", "text", "output")])
    return part or ""


def _chat(shape, said, calls, fresh, read, written, shown, thought):
    usage = {
        "prompt_tokens": fresh + read + written,
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "completion_tokens": shown + thought,
        "completion_tokens_details": {"reasoning_tokens": thought},
        "total_tokens": fresh + read + written + shown + thought,
    }
    tool_calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id, name, given in calls
    ]
    if shape == "gemini":
        usage |= {"completion_tokens": shown, "completion_tokens_details": None}
        for call in tool_calls:
            call["extra_content"] = {"google": {"thought_signature": SIGNED}}
    if shape == "openrouter":
        usage["cost"] = 0.125
    choice = {"message": {"role": "assistant", "content": said.text}, "finish_reason": said.ending}
    if calls:
        choice["message"] |= {"content": said.text or None, "tool_calls": tool_calls}
        choice["finish_reason"] = "tool_calls" if said.ending == "stop" else said.ending
    if said.ending == "refusal":
        choice = {"message": {"content": None, "refusal": said.text}, "finish_reason": "stop"}
    if said.ending == "error":
        choice["error"] = {"code": 502, "message": "the upstream provider failed"}
    return {"choices": [choice], "usage": usage}


def _response(shape, said, calls, fresh, read, written, shown, thought):
    part = {"type": "output_text", "text": said.text, "annotations": []}
    if said.ending == "refusal":
        part = {"type": "refusal", "refusal": said.text}
    output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNED}]
    if said.text:
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": [part]})
    output += [
        {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)}
        for id, name, given in calls
    ]
    is_cut = said.ending == "length"
    return {
        "status": "incomplete" if is_cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": output,
        "usage": {
            "input_tokens": fresh + read + written,
            "input_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
            "output_tokens": shown + thought,
            "output_tokens_details": {"reasoning_tokens": thought},
        },
    }


def _messages(shape, said, calls, fresh, read, written, shown, thought):
    endings = {"stop": "tool_use" if calls else "end_turn", "length": "max_tokens"}
    return {
        "type": "message",
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": SIGNED},
            {"type": "text", "text": said.text},
            *({"type": "tool_use", "id": id, "name": name, "input": x} for id, name, x in calls),
        ],
        "stop_reason": endings.get(said.ending, said.ending),
        "usage": {
            "input_tokens": fresh,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": shown + thought,
            "output_tokens_details": {"thinking_tokens": thought},
        },
    }


def message_events(message):
    """The events by which Anthropic streams a message, with each text in two pieces."""
    usage = message["usage"]
    so_far = {name: n for name, n in usage.items() if "input" in name} | {"output_tokens": 1}
    start = message | {"content": [], "stop_reason": None, "usage": so_far}
    yield {"type": "message_start", "message": start}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        texts = {name: block[name] for name in ("text", "thinking") if name in block}
        empty = block | dict.fromkeys(block.keys() & {*texts, "signature"}, "")
        if "input" in block:
            texts, empty = {"partial_json": json.dumps(block["input"])}, block | {"input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        pieces = [(name, piece) for name, text in texts.items() for piece in (text[:3], text[3:])]
        if "signature" in block:
            pieces.append(("signature", block["signature"]))
        for name, piece in pieces:
            delta = {"type": f"{name.replace('partial', 'input')}_delta", name: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    at_the_end = {name: n if "output" in name else None for name, n in usage.items()}
    ending = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": at_the_end}
    yield {"type": "message_stop"}


def event_stream(events):
    lines = (f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return Raw(200, lines, {"content-type": "text/event-stream"})


def bedrock_stream(events):
    frames = map(_bedrock_frame, events)
    return Raw(200, frames, {"content-type": "application/vnd.amazon.eventstream"})


def _bedrock_frame(event):
    """One event in AWS's binary framing: lengths, headers and payload, with two checksums."""
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name, 7, len(value)) + value
        for name, value in ((b":message-type", b"event"), (b":event-type", b"chunk"))
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def error(status, message, **fields):
    return Raw(status, {"error": {"message": message, **fields}})


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self._send(self.server.pages.get(self.path.partition("?")[0], Raw(404)))

    def do_POST(self):
        self.server.paths.append(self.path)
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == self.server.post_path:
            self._send(self.server.respond(request, self.headers))
        elif self.server.shape == "responses":
            self._send(error(404, "This model is only in v1/responses."))
        else:
            self._send(Raw(404))

    def _send(self, raw):
        if not raw.status:
            return
        headers, pieces = {"content-type": "application/json"}, raw.body
        if not isinstance(pieces, Iterator):
            pieces = [raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)]
            headers["content-length"] = len(_as_bytes(pieces[0]))
        self.send_response(raw.status)
        for name, value in (headers | raw.headers).items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(ConnectionError):  # the client has hung up
            for piece in pieces:
                self.wfile.write(_as_bytes(piece))

    def log_message(self, *_):
        pass


def _as_bytes(text):
    return text if isinstance(text, bytes) else text.encode()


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
