"""Carry the messages between the server and the clients, each in a confined process of its own."""

import numpy as np
from experiment import OUT, SETTINGS
from parties import FLOAT_BYTES, Answer, Party
from torch import Tensor


def as_server(sizes: Tensor) -> Answer:
    from method.server import Server

    server = Server(sizes)

    def answer(*replies: Tensor) -> Tensor:
        if replies:
            server.aggregate(list(replies))
        return server.broadcast()

    return answer


def as_client(images: Tensor, labels: Tensor) -> Answer:
    from method.client import Client

    return Client(images, labels).reply


def main() -> None:
    server = Party(as_server, "parties/server")
    clients = [Party(as_client, f"parties/client-{n}") for n in range(SETTINGS["clients"])]
    broadcast = server.ask()
    for _ in range(SETTINGS["rounds"]):
        broadcast = server.ask(*[client.ask(broadcast) for client in clients])

    parties = [server, *clients]
    for party in parties:
        party.close()
    longest = max(party.longest for party in parties) / FLOAT_BYTES
    np.save(OUT / "record.npy", [longest, all(party.confined for party in parties)])
    (OUT / "model.bin").write_bytes(broadcast)


if __name__ == "__main__":
    main()
