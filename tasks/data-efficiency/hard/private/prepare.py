"""Deal each of three domains into base images to learn from, and held-out images to embed."""

import numpy as np
from omniglot import read_characters
from pacs import STYLES, read_pacs
from preparing import SECRET, read_cifar100_test, save, shuffled_cifar10

# Base images, their labels, and held-out images (classes, images, channels, side, side).
Domain = tuple[np.ndarray, np.ndarray, np.ndarray]

CHARACTER_SIDE = 16
BASE_CHARACTERS, BASE_WRITERS, NOVEL_CHARACTERS = 60, 10, 120
BASE_OBJECTS, OF_AN_OBJECT = 1500, 14
LABELLED, UNLABELLED, HELD_OUT = 100, 70, 160  # PACS images of one class


def characters() -> Domain:
    found = read_characters(CHARACTER_SIDE)
    # Greek and Latin share letter shapes, so they stay together.
    families = np.array([alphabet.replace("Latin", "Greek") for alphabet, _ in found])
    # A writer's drawings stay in one half.
    images = np.stack(list(found.values()))[:, SECRET.permutation(20)]
    seen = np.zeros(len(families), bool)
    for family in SECRET.permutation(np.unique(families)):
        if seen.sum() < BASE_CHARACTERS:
            seen |= families == family
    base = SECRET.permutation(images[seen])[:BASE_CHARACTERS, :BASE_WRITERS]
    labels = np.arange(BASE_CHARACTERS).repeat(BASE_WRITERS)
    return np.concatenate(base), labels, SECRET.permutation(images[~seen])[:NOVEL_CHARACTERS]


def objects() -> Domain:
    novel = [SECRET.permutation(images)[:OF_AN_OBJECT] for images in read_cifar100_test()]
    images, labels = shuffled_cifar10()
    return images[:BASE_OBJECTS], labels[:BASE_OBJECTS], np.stack(novel)


def drawings() -> Domain:
    images, kinds, styles = read_pacs()
    classes = SECRET.permutation(np.unique(kinds))

    def mix(first: str, second: str, count: int) -> np.ndarray:
        chosen = np.isin(np.array(STYLES)[styles], [first, second])
        return np.stack([images[chosen & (kinds == kind)][:count] for kind in classes])

    labelled = mix("photo", "art_painting", LABELLED)
    unlabelled, novel = np.split(mix("cartoon", "sketch", UNLABELLED + HELD_OUT), [UNLABELLED], 1)
    labels = np.r_[np.arange(len(classes)).repeat(LABELLED), np.full(len(classes) * UNLABELLED, -1)]
    return np.concatenate([*labelled, *unlabelled]), labels, novel


def main() -> None:
    base: dict[str, np.ndarray] = {}
    held_out, truth = {}, {}
    for domain in (characters, objects, drawings):
        name, (images, labels, novel) = domain.__name__, domain()
        order = SECRET.permutation(len(labels))
        base |= {name: images[order], f"{name}_labels": labels[order]}
        order = SECRET.permutation(novel.shape[0] * novel.shape[1])
        held_out[name] = np.concatenate(novel)[order]
        # Where each image went, by class. Half of a class gives each split.
        truth[name] = order.argsort().reshape(len(novel), 2, -1)
    save("train", **base)
    save("held_out", **held_out)
    save("truth", **truth, episode_seed=np.array(SECRET.integers(2**32)))


if __name__ == "__main__":
    main()
