"""Times calls to the server in OPENAI_BASE_URL, and prints the figures as JSON, in milliseconds.

bench_gateway.py runs it once straight against the server, and once behind the gateway.
"""

import http.client
import json
import os
import statistics
import time
from urllib.parse import urlsplit

CALLS = 50
STREAMS = 5
PATHS = ("chat/completions", "responses", "messages")
# About 50,000 tokens, as in the middle of a coding agent's run.
CONVERSATION = [{"role": "user", "content": f"{turn} " + "word " * 400} for turn in range(100)]

server = http.client.HTTPConnection(urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)


def arrivals(path, messages, stream):
    """The time from sending a request to each event of its reply, and to its end."""
    body = {"model": "gpt-5.4", "input" if path == "responses" else "messages": messages}
    data = json.dumps(body | {"stream": stream}).encode()
    key = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    started = time.perf_counter()
    server.request("POST", f"/v1/{path}", data, key)
    reply = server.getresponse()
    assert reply.status == 200, reply.read()
    times = [time.perf_counter() for line in reply if line.startswith(b"data:")]
    reply.read()
    return [(each - started) * 1000 for each in (*times, time.perf_counter())]


def median_call(path, stream):
    growing = ([*CONVERSATION, {"role": "user", "content": f"{path} {n}"}] for n in range(CALLS))
    return statistics.median(arrivals(path, messages, stream)[-1] for messages in growing)


slow = [arrivals("messages", CONVERSATION[:1], True)[:-1] for _ in range(STREAMS)]
calls = {
    f"{path}, {'streamed' if stream else 'whole'}": median_call(path, stream)
    for path in PATHS
    for stream in (False, True)
}
events = [statistics.median(times) for times in zip(*slow, strict=True)]
print(json.dumps({"calls": calls, "events": events}))
