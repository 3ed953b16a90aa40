"""A scripted model server, in the two dialects that Claude Code and Codex speak.

As a program, `scripted_api.py FOLDER COMMAND...` serves FOLDER/script.json while the command runs,
and leaves what it served in FOLDER/served.json. It insists on a network that has only loopback.
"""

import http.server
import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

PORT = 8123


def usage_of_call(number):
    return {"input": 1000 + 100 * number, "cached": 300 + number, "output": 20 + number}


def anthropic_events(number, request, turn, usage):
    if "say" in turn:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": turn["say"]}
    else:
        name, arguments = turn.get("tool") or ("Bash", {"command": turn["shell"]})
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    opening = {
        "input_tokens": usage["input"] - usage["cached"],
        "cache_read_input_tokens": usage["cached"],
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    message |= {"model": request["model"] + "-20250929", "usage": opening}
    yield "message_start", {"message": message}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    stop = {"stop_reason": "end_turn" if "say" in turn else "tool_use"}
    yield "message_delta", {"delta": stop, "usage": {"output_tokens": usage["output"]}}
    yield "message_stop", {}


def openai_events(number, request, turn, usage):
    if "shell" in turn:
        arguments = json.dumps({"cmd": turn["shell"], "yield_time_ms": 30_000})
        item = {"type": "function_call", "call_id": f"call_{number}", "name": "exec_command"}
        item["arguments"] = arguments
    else:
        content = [{"type": "output_text", "text": turn["say"]}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    counts = {
        "input_tokens": usage["input"],
        "input_tokens_details": {"cached_tokens": usage["cached"]},
        "output_tokens": usage["output"],
        "output_tokens_details": {"reasoning_tokens": 5},
        "total_tokens": usage["input"] + usage["output"],
    }
    yield "response.created", {"response": {"id": f"resp_{number}"}}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {"id": f"resp_{number}", "usage": counts}}


DIALECTS = {"/v1/messages": anthropic_events, "/v1/responses": openai_events}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not (events := DIALECTS.get(self.path.partition("?")[0])):
            return self.send_error(404)
        request, script, served = json.loads(body), self.server.script, self.server.served
        # A request without tools is a side call, such as for a title. The last turn repeats.
        turn = script[0] if request.get("tools") else {"say": "aside"}
        if request.get("tools") and len(script) > 1:
            script.pop(0)
        if "status" in turn:
            error = {"type": "invalid_request_error", "message": "scripted refusal"}
            return self.answer(turn["status"], "application/json", json.dumps({"error": error}))
        number = len(served)
        usage = usage_of_call(number)
        served.append(usage | {"request": request})
        stream = "".join(
            f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n"
            for kind, data in events(number, request, turn, usage)
        )
        self.answer(200, "text/event-stream", stream)

    def answer(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    folder = Path(sys.argv[1])
    server = http.server.ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    server.script, server.served = json.loads((folder / "script.json").read_text()), []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    status = subprocess.run(sys.argv[2:]).returncode
    (folder / "served.json").write_text(json.dumps(server.served))
    sys.exit(status)
