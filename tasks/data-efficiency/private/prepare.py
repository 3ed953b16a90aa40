"""Embed every image, and deal the held-out ones into episodes.

No image is dealt twice: one that came back in several episodes would give its class away.
"""

from collections.abc import Iterator

import numpy as np
from backbone import embed, frozen_backbone
from image_classes import mini_imagenet, omniglot
from preparing import SECRET, save
from profiles import SETTINGS

WAYS = 5


def deal(classes: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Episodes of support vectors (in the order of their labels), queries and their labels."""
    hand = 1 + SETTINGS["queries"]
    piles = [list(SECRET.permutation(features)) for features in classes]
    while len(stocked := [pile for pile in piles if len(pile) >= hand]) >= WAYS:
        chosen = SECRET.permutation(len(stocked))[:WAYS]
        hands = np.array([[stocked[pile].pop() for _ in range(hand)] for pile in chosen])
        order = SECRET.permutation(WAYS * (hand - 1))
        yield hands[:, 0], np.concatenate(hands[:, 1:])[order], order // (hand - 1)


def main() -> None:
    classes = {"omniglot": omniglot, "mini-imagenet": mini_imagenet}[SETTINGS["dataset"]]()
    images = np.concatenate(classes["train"])
    labels = np.repeat(range(len(classes["train"])), [len(each) for each in classes["train"]])
    backbone = frozen_backbone(images, labels)
    save("base", features=embed(backbone, images), labels=labels)

    episodes = [
        (*episode, split)
        for split in ("val", "test")
        for episode in deal([embed(backbone, each) for each in classes[split]])
    ]
    order = SECRET.permutation(len(episodes))
    support, queries, answers, splits = (np.array(x)[order] for x in zip(*episodes, strict=True))
    save("episodes", support=support, queries=queries)
    save("truth", labels=answers, split=splits)


if __name__ == "__main__":
    main()
