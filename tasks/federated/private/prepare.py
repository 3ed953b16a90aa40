"""Deal the training images to the clients, and hold out others that belong to no client."""

import os
from pathlib import Path

import numpy as np
from preparing import SECRET, draw_splits, read_cifar10, save
from profiles import SETTINGS

CLASSES = 10
CONCENTRATION = 0.1
FEWEST_IMAGES = 10  # of one client


def draw_owners(labels: np.ndarray, clients: int) -> np.ndarray:
    """The client of each image. Each class has Dirichlet shares, redrawn if a client is tiny."""
    owners = np.zeros(len(labels), np.int64)
    while np.bincount(owners, minlength=clients).min() < FEWEST_IMAGES:
        for label in range(CLASSES):
            rows, shares = labels == label, SECRET.dirichlet([CONCENTRATION] * clients)
            owners[rows] = SECRET.choice(clients, rows.sum(), p=shares)
    return owners


def main() -> None:
    count, clients = SETTINGS["images"], SETTINGS["clients"]
    images, labels = read_cifar10(count + SETTINGS["held_out"], SETTINGS["side"])
    train, held_out = np.split(SECRET.permutation(len(labels)), [count])
    owners = draw_owners(labels[train], clients)
    holdings = [train[owners == number] for number in range(clients)]
    counts = np.array([np.bincount(labels[rows], minlength=CLASSES) for rows in holdings])

    Path(os.environ["FMLBENCH_DATA"], "parties").mkdir()
    for number, rows in enumerate(holdings):
        save(f"parties/client-{number}", images=images[rows], labels=labels[rows])
    save("parties/server", sizes=counts.sum(axis=1))
    save("held_out", images=images[held_out])
    save("truth", labels=labels[held_out], split=draw_splits(len(held_out)), counts=counts)


if __name__ == "__main__":
    main()
