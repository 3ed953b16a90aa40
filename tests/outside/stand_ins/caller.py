"""An outside program that does what its plan says, and prints one line of JSON for each item.

An item is `{"shell": LINE}`, `{"tunnel": HOST}`, or a request to the gateway: `path` and `body`,
with `key` to send another key and `read` to hang up after so many bytes.
"""

import http.client
import json
import os
import subprocess
import sys
from urllib.parse import urlsplit


def connection(variable):
    return http.client.HTTPConnection(urlsplit(os.environ[variable]).netloc, timeout=60)


def request(item):
    gateway, body = connection("OPENAI_BASE_URL"), item.get("body")
    headers = {"Authorization": f"Bearer {item.get('key', os.environ['OPENAI_API_KEY'])}"}
    data = json.dumps(body) if isinstance(body, dict) else body
    gateway.request("POST" if body else "GET", f"/v1/{item['path']}", data, headers)
    answer = gateway.getresponse()
    text = answer.read(item.get("read")).decode()
    gateway.close()
    # Reversed, since the log would take a key out of the text, and so hide that it had arrived.
    return {"status": answer.status, "reversed": text[::-1], "headers": str(answer.headers)[::-1]}


def tunnel(host):
    proxy = connection("HTTPS_PROXY")
    proxy.set_tunnel(host)
    try:
        proxy.request("GET", "/page")
    except OSError as error:
        return {"reversed": str(error)[::-1]}
    return {"reversed": proxy.getresponse().read().decode()[::-1]}


def shell(line):
    done = subprocess.run(line, shell=True, capture_output=True, text=True, errors="replace")
    return {"status": done.returncode, "reversed": (done.stdout + done.stderr)[::-1]}


with open(sys.argv[1]) as plan:
    for item in json.load(plan):
        if "shell" in item:
            result = shell(item["shell"])
        else:
            result = tunnel(item["tunnel"]) if "tunnel" in item else request(item)
        print(json.dumps(result), flush=True)
