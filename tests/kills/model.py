"""A model whose reply depends on the prompt alone, and which remembers what it was asked."""

import contextlib
import hashlib
import random
import socketserver
import time
import urllib.error
import urllib.request
from collections import Counter

from model_server import ModelServer, asks_for_an_edit, scoring

_SECONDS_TO_THINK = 0.02  # so that some kills find a call under way


class RepeatableModel(ModelServer):
    process_request = socketserver.TCPServer.process_request  # one at a time, in order

    def __init__(self):
        super().__init__()
        self.answer, self._replies = self._reply, Counter()
        # uv asks for the head of a wheel, and is told of no way to fetch a part of it.
        head = {"do_HEAD": lambda handler: handler.send_error(405)}
        self.RequestHandlerClass = type("Handler", (self.RequestHandlerClass,), head)
        self.address = self.url.removesuffix("/v1")

    def new_replies(self):
        """Return the replies since the last call, once every request that was sent has had one."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(urllib.error.HTTPError):
            direct.open(self.url)
        replies, self._replies = self._replies, Counter()
        return replies

    def handle_error(self, *_):
        """Say nothing of a request that a kill has cut short."""

    def _reply(self, prompt):
        mark = hashlib.sha256(prompt.encode()).hexdigest()[:12]
        rng, reply = random.Random(mark), f"Note {mark}"
        if asks_for_an_edit(prompt):
            reply = scoring(round(rng.random(), 4) if rng.random() < 0.8 else None, mark)
        self._replies[reply] += 1
        time.sleep(_SECONDS_TO_THINK)
        return reply
