"""A scripted model server, in the three forms that outside agents speak, streamed or not.

As a program, `scripted_api.py FOLDER COMMAND...` serves FOLDER/script.json while the command runs,
and leaves what it served in FOLDER/served.json. It insists on a network that has only loopback.

A turn of the script has `say`, `shell`, `tool` or `status`. With `cut` the server hangs up after so
many events, with `pause` it waits so many seconds before each, and with `uncounted` it counts none.
"""

import http.server
import json
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

PORT = 8123


def usage_of_call(number):
    return {"input": 1000 + 100 * number, "cached": 300 + number, "output": 20 + number}


def tool_call(request, turn):
    """The name and arguments of a turn's tool. Each program has its own name for the shell."""
    offered = {tool.get("function", tool).get("name") for tool in request["tools"]}
    if "tool" in turn:
        return turn["tool"]
    if "exec_command" in offered:
        return "exec_command", {"cmd": turn["shell"], "yield_time_ms": 30_000}
    return "Bash" if "Bash" in offered else "bash", {"command": turn["shell"]}


def messages(number, request, turn, usage):
    """Like the next two, returns a reply both as a body and as the events of a stream."""
    if "say" in turn:
        block = {"type": "text", "text": turn["say"]}
        empty, delta = {"text": ""}, {"type": "text_delta", "text": turn["say"]}
    else:
        name, arguments = tool_call(request, turn)
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments}
        empty = {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    opening = {
        "input_tokens": usage["input"] - usage["cached"],
        "cache_read_input_tokens": usage["cached"],
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,
    }
    closing = {"output_tokens": usage["output"]}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    message |= {"model": request["model"] + "-20250929", "usage": opening}
    stop = {"stop_reason": "end_turn" if "say" in turn else "tool_use"}
    return message | stop | {"content": [block], "usage": opening | closing}, [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": closing},
        {"type": "message_stop"},
    ]


def responses(number, request, turn, usage):
    if "say" in turn:
        content = [{"type": "output_text", "text": turn["say"], "annotations": []}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
        delta = {"type": "response.output_text.delta", "delta": turn["say"]}
    else:
        name, arguments = tool_call(request, turn)
        item = {"type": "function_call", "call_id": f"call_{number}", "name": name}
        item["arguments"] = json.dumps(arguments)
        delta = {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
    counts = {
        "input_tokens": usage["input"],
        "input_tokens_details": {"cached_tokens": usage["cached"]},
        "output_tokens": usage["output"],
        "output_tokens_details": {"reasoning_tokens": 5},
        "total_tokens": usage["input"] + usage["output"],
    }
    opening = {"id": f"resp_{number}", "object": "response", "created_at": 1, "output": []}
    whole = opening | {"model": request["model"], "status": "completed", "output": [item]}
    whole["usage"] = None if "uncounted" in turn else counts
    return whole, [
        {"type": "response.created", "response": opening},
        {"type": "response.output_item.added", "item": item | {"content": []}},
        delta,
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": whole},
    ]


def chat(number, request, turn, usage):
    message, ending = {"role": "assistant", "content": turn.get("say")}, "stop"
    if "say" not in turn:
        name, arguments = tool_call(request, turn)
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        message["tool_calls"], ending = [call], "tool_calls"
    counts = {
        "prompt_tokens": usage["input"],
        "prompt_tokens_details": {"cached_tokens": usage["cached"]},
        "completion_tokens": usage["output"],
        "total_tokens": usage["input"] + usage["output"],
        "cost": 0.125,  # as OpenRouter adds
    }
    counted = {} if "uncounted" in turn else {"usage": counts}
    head = {"id": f"chat_{number}", "model": request["model"], "created": 1}
    events = [
        head | {"choices": [{"index": 0, "delta": message}]},
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": ending}]},
    ]
    if counted and request.get("stream_options", {}).get("include_usage"):
        events.append(head | {"choices": []} | counted)
    choice = {"index": 0, "message": message, "finish_reason": ending}
    return head | {"object": "chat.completion", "choices": [choice]} | counted, [*events, "[DONE]"]


FORMS = {"/v1/messages": messages, "/v1/responses": responses, "/v1/chat/completions": chat}


class ScriptedApi(http.server.ThreadingHTTPServer):
    """Plays `script`, whose last turn repeats. `served` has each call that it has counted."""

    request_queue_size = 128

    def __init__(self, script, port=0, side_calls=False):
        super().__init__(("127.0.0.1", port), Handler)
        self.script, self.served, self.side_calls = script, [], side_calls
        self.url, self.lock = f"http://127.0.0.1:{self.server_port}/v1", threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_turn(self, request):
        if self.side_calls and not request.get("tools"):  # such as for a title
            return {"say": "aside"}
        return self.script.pop(0) if len(self.script) > 1 else self.script[0]

    def total(self):
        return total(self.served)


def total(served):
    return {name: sum(call[name] for call in served) for name in ("input", "cached", "output")}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(404, {"error": {"message": "no such page"}})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (form := FORMS.get(self.path.partition("?")[0])):
            return self.do_GET()
        key = self.headers["x-api-key"] or self.headers.get("Authorization", "").split(" ")[-1]
        with self.server.lock:
            turn, number = self.server.next_turn(request), len(self.server.served)
            if "status" in turn:
                error = {"type": "invalid_request_error", "message": f"scripted refusal of {key}"}
                return self.answer(turn["status"], {"error": error}, {"Request-Id": key})
            usage = usage_of_call(number)
            self.server.served.append(usage | {"request": request, "key": key})
        body, events = form(number, request, turn, usage)
        if request.get("stream"):
            return self.stream(events, turn)
        time.sleep(turn.get("pause", 0))
        self.answer(200, body)

    def answer(self, status, body, headers=()):
        data = json.dumps(body).encode()
        self.start(status, "application/json", {"Content-Length": len(data), **dict(headers)})
        self.wfile.write(data)

    def stream(self, events, turn):
        self.start(200, "text/event-stream", {"Transfer-Encoding": "chunked"})
        for event in events[: turn.get("cut")]:
            time.sleep(turn.get("pause", 0))
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        self.close_connection = "cut" in turn
        if not self.close_connection:
            self.wfile.write(b"0\r\n\r\n")

    def start(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    folder = Path(sys.argv[1])
    server = ScriptedApi(json.loads((folder / "script.json").read_text()), PORT, side_calls=True)
    status = subprocess.run(sys.argv[2:]).returncode
    (folder / "served.json").write_text(json.dumps(server.served))
    sys.exit(status)
