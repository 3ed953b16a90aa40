"""Run editable code in confined processes, which exchange only vectors of float32.

The driver must start every party before it reads any data, and must never import `method`: a fork
inherits all that its parent holds. It treats an answer as bytes, and never unpickles one.
"""

import gc
import os
import random
import sys
import traceback
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NoReturn

import experiment
import numpy as np
import torch
import torch._dynamo  # optimisers import it, which is slow and needs a folder to write in
from confinement import confine
from torch import Tensor

FLOAT_BYTES = 4

Answer = Callable[..., Tensor]
Role = Callable[..., Answer]

_parties: list["Party"] = []


class Party:
    """A process that loads one part of the data, if any, and is confined before its role starts.

    The role gets that part's arrays by name, and returns the function that answers messages.
    """

    def __init__(self, role: Role, part: str | None = None) -> None:
        self.longest = 0  # of its answers, in bytes
        self._connection, theirs = Pipe()
        _parties.append(self)
        gc.freeze()  # or the child's collector would copy all of its parent's pages
        self._process = os.fork()
        if not self._process:
            for party in _parties:
                party._connection.close()
            _serve(theirs, role, part, seed=(1000 * experiment.SEED + len(_parties)) % 2**32)
        theirs.close()
        self.confined = self._connection.recv_bytes() == b"confined"

    def ask(self, *messages: bytes) -> bytes:
        """Send the messages and wait for the answer. Exit if the party has failed."""
        try:
            self._connection.send(messages)
            answer = self._connection.recv_bytes()
        except (EOFError, OSError):
            sys.exit("A party's process ended before it answered.")
        self.longest = max(self.longest, len(answer))
        return answer

    def close(self) -> None:
        self._connection.close()
        os.waitpid(self._process, 0)


def _serve(connection: Connection, role: Role, part: str | None, seed: int) -> NoReturn:
    """Answer until the driver hangs up. The child must never return into the driver's code."""
    try:
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        data = experiment.load(part) if part else {}
        connection.send_bytes(b"confined" if confine(os.environ["FMLBENCH_DATA"]) else b"open")
        answer = None
        while (messages := _next_messages(connection)) is not None:
            answer = answer or role(**data)
            vector = answer(*map(_as_vector, messages)).detach().to("cpu", torch.float32)
            sys.stdout.flush()
            connection.send_bytes(vector.numpy().tobytes())
    except BaseException:
        sys.stdout.flush()
        traceback.print_exc()
    finally:
        os._exit(0)


def _next_messages(connection: Connection) -> list[bytes] | None:
    try:
        return list(connection.recv())
    except EOFError:
        return None


def _as_vector(message: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(message, np.float32).copy()).to(experiment.DEVICE)
