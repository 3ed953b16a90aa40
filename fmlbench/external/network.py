"""Putting a program behind the gateway: its variables, its sandbox's network and its ports."""

import dataclasses
import secrets
import shlex
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from multiprocessing.connection import wait
from pathlib import Path

from fmlbench.execution.process import Command
from fmlbench.execution.sandbox_choice import gives_own_network
from fmlbench.external.launch import Launch
from fmlbench.external.program import Program
from fmlbench.external.server import bind_in
from fmlbench.gateway.meter import Meter
from fmlbench.lab.session import OpenRun

_LOOPBACK = "127.0.0.1"
_PORTS_IN_ITS_OWN_NETWORK = (28400, 28401)  # for models and for tunnels
_POLL_SECONDS = 0.1


class Gateway:
    """The gateway of one program, over all its launches.

    Where the sandbox cannot give the program a network of its own, the ports are on the machine's
    loopback, and the program keeps the machine's network.
    """

    def __init__(self, run: OpenRun, program: Program, tools: Path, python: Path) -> None:
        self.meter = Meter(run)
        self._program = program
        self._token = f"fmlbench-dummy-{secrets.token_hex(12)}"
        self._listen = [str(python), "-I", "-S"]
        self._listen.append(str(shutil.copy(Path(__file__).with_name("listen.py"), tools)))
        self._on_the_machine: list[socket.socket] = []
        if not gives_own_network(run.context.agent_sandbox):
            self._on_the_machine = [socket.create_server((_LOOPBACK, 0)) for _ in range(2)]
        ports = [each.getsockname()[1] for each in self._on_the_machine]
        self._ports = ports or _PORTS_IN_ITS_OWN_NETWORK

    def variables(self, given: dict[str, str]) -> dict[str, str]:
        """Return the program's variables, with the gateway's address and without the real key."""
        if (upstream := self._program.upstream) and upstream.key:
            given = {name: upstream.without_key(value) for name, value in given.items()}
        models, tunnels = (f"http://{_LOOPBACK}:{port}" for port in self._ports)
        direct = f"{_LOOPBACK},localhost"
        return given | {
            "OPENAI_BASE_URL": f"{models}/v1",
            "FMLBENCH_BASE_URL": f"{models}/v1",
            "ANTHROPIC_BASE_URL": models,
            "OPENAI_API_KEY": self._token,
            "ANTHROPIC_API_KEY": self._token,
            "HTTPS_PROXY": tunnels,
            "https_proxy": tunnels,
            "NO_PROXY": direct,
            "no_proxy": direct,
        }

    @contextmanager
    def launch(self, command: Command, prompt: Path, pipes: Path) -> Iterator[Launch]:
        """Start the program as `Launch` does, and serve it until it has been ended."""
        from fmlbench.gateway.server import Listeners, serving  # slow to import

        program = self._program
        with ExitStack() as server, ExitStack() as process:  # the program ends first
            if self._on_the_machine:
                launch = process.enter_context(closing(Launch(command, prompt, pipes)))
                ports = [each.dup() for each in self._on_the_machine]
            else:
                inbox = process.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
                bind_in(pipes, "ports.socket", inbox)
                launch = process.enter_context(closing(self._confined(command, prompt, pipes)))
                ports = _handed_over(inbox, launch)
            if ports:
                listeners = Listeners(*map(server.enter_context, ports))
                server.enter_context(
                    serving(listeners, self.meter, self._token, program.upstream, program.hosts)
                )
            yield launch

    def _confined(self, command: Command, prompt: Path, pipes: Path) -> Launch:
        access = dataclasses.replace(command.access, network=False, loopback=True)
        listen = shlex.join([*self._listen, str(pipes), *map(str, self._ports)])
        return Launch(dataclasses.replace(command, access=access), prompt, pipes, first=listen)

    def close(self) -> None:
        for listener in self._on_the_machine:
            listener.close()


def _handed_over(inbox: socket.socket, launch: Launch) -> list[socket.socket]:
    """Wait for the sockets that `listen.py` sends. There are none if it has failed."""
    while not wait([inbox], _POLL_SECONDS):
        if launch.finished():
            return []
    descriptors = socket.recv_fds(inbox, 1, len(_PORTS_IN_ITS_OWN_NETWORK))[1]
    return [socket.socket(fileno=descriptor) for descriptor in descriptors]
