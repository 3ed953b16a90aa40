"""Train on a few characters, and deal those of other alphabets into one-shot episodes."""

import numpy as np
from omniglot import read_characters
from preparing import SECRET, halves, save

SIDE = 56
TRAINING, DRAWINGS = 60, 10  # characters, and drawings of each
WAYS, EPISODES, QUERIES = 120, 4, 1000


def main() -> None:
    characters = read_characters(SIDE)
    # Greek and Latin share letter shapes, so they stay together.
    families = np.array([alphabet.replace("Latin", "Greek") for alphabet, _ in characters])
    drawings = np.stack(list(characters.values()))
    seen = np.zeros(len(families), bool)
    for family in SECRET.permutation(np.unique(families)):
        if seen.sum() < TRAINING:
            seen |= families == family

    training = SECRET.permutation(drawings[seen])[:TRAINING, SECRET.permutation(20)[:DRAWINGS]]
    save("train", images=np.concatenate(training), labels=np.arange(TRAINING).repeat(DRAWINGS))

    unseen = SECRET.permutation(drawings[~seen])[:WAYS, SECRET.permutation(20)]
    split, orders = halves(WAYS), np.array([SECRET.permutation(WAYS) for _ in range(EPISODES)])
    labels = SECRET.integers(WAYS, size=(EPISODES, QUERIES))
    asked = np.take_along_axis(orders, labels, axis=1)
    support = unseen[orders, np.arange(EPISODES)[:, None]]
    save(
        "episodes",
        support=support,
        queries=unseen[asked, SECRET.integers(EPISODES, 20, asked.shape)],
    )
    save("truth", labels=labels, split=split[asked], ways=np.array(WAYS))


if __name__ == "__main__":
    main()
