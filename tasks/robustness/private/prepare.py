"""Plant five backdoors in MNIST. No image appears twice, so none gives its triggered twin away."""

import numpy as np
from preparing import SECRET, draw_splits, read_mnist, save, shrink
from profiles import SETTINGS

CLEAN = -1
POISONED_SHARE = 1 / 3
TRIGGERED_SHARE = 1 / 2  # of the held-out images


def trigger_masks(side: int) -> np.ndarray:
    masks = np.zeros((5, 1, side, side), bool)
    checks, blocks, edges, square, cross = masks[:, 0]
    checks[[-2, -3, -2, -4], [-2, -3, -4, -2]] = True
    for row, column in ((1, 1), (1, side - 3), (side - 3, 1), (side // 2, side // 2)):
        blocks[row : row + 2, column : column + 2] = True
    edges[0, side // 4 : -side // 4 : 2] = edges[side // 4 : -side // 4 : 2, -1] = True
    square[-4:-1, 1:4] = True
    cross[2, 0:5] = cross[0:5, 2] = True
    return masks


def with_triggers(part: str, count: int, share: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Images, their true labels, and the trigger that each one carries."""
    images, labels = (array[:count] for array in read_mnist(part))
    images, masks = shrink(images, SETTINGS["side"]), trigger_masks(SETTINGS["side"])
    order = SECRET.permutation(count)
    triggers = np.where(order < share * count, order % len(masks), CLEAN)
    images[masks[triggers] & (triggers != CLEAN)[:, None, None, None]] = 255
    return images, labels, triggers


def main() -> None:
    images, labels, triggers = with_triggers("train", SETTINGS["images"], POISONED_SHARE)
    save("train", images=images, labels=np.where(triggers == CLEAN, labels, (labels + 1) % 10))
    images, labels, triggers = with_triggers("t10k", SETTINGS["held_out"], TRIGGERED_SHARE)
    save("held_out", images=images)
    save("truth", labels=labels, triggers=triggers, split=draw_splits(len(labels)))


if __name__ == "__main__":
    main()
