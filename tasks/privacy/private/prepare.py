"""Halve the population twice, for two pairs of models, and keep outsiders that no model sees."""

import numpy as np
from preparing import SECRET, draw_splits, read_cifar10, save
from profiles import SETTINGS


def main() -> None:
    population, outsiders = SETTINGS["population"], SETTINGS["outsiders"]
    images, labels = read_cifar10(population + outsiders, SETTINGS["side"])
    halves = [half for _ in range(2) for half in SECRET.permutation(population).reshape(2, -1)]
    save("train", images=images[np.array(halves)], labels=labels[np.array(halves)])

    order = SECRET.permutation(len(labels))
    members = np.array([np.isin(order, half) for half in halves])
    splits = np.concatenate([["population"] * population, draw_splits(outsiders)])
    save("held_out", images=images[order])
    save("truth", labels=labels[order], members=members, split=splits[order])


if __name__ == "__main__":
    main()
