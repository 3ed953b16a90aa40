"""The accuracy of the nearest prototype in few-shot episodes, as a mean over the domains."""

import numpy as np
from hard_scoring import read_answers, report_answers
from scoring import TRUTH, Result

WIDTH = 512
# Ways, shots and episodes.
DOMAINS = {"characters": (120, 1, 40), "objects": (10, 5, 2000), "drawings": (7, 5, 200)}


def few_shot_accuracy(embeddings: np.ndarray, ways: int, shots: int, episodes: int) -> float:
    """Of embeddings (classes, images, width). A class's images outside the support are queries."""
    classes, count, _ = embeddings.shape
    rows = np.arange(classes * count).reshape(classes, count)
    flat = np.concatenate(embeddings - embeddings.mean(axis=(0, 1)))
    products = flat @ flat.T
    random, right = np.random.default_rng(int(TRUTH["episode_seed"])), []
    for _ in range(episodes):
        chosen = random.permuted(rows[random.permutation(classes)[:ways]], axis=1)
        support, queries = np.split(chosen, [shots], axis=1)
        squares = products[support[:, :, None], support[:, None]].mean(axis=(1, 2))
        nearness = 2 * products[queries[..., None, None], support].mean(axis=-1) - squares
        right.append(nearness.argmax(axis=-1) == np.arange(ways)[:, None])
    return float(np.mean(right))


def judge(split: str) -> Result:
    found = {}
    for domain, sizes in DOMAINS.items():
        embeddings = read_answers(f"{domain}.npy", (TRUTH[domain].size,), WIDTH, fewer=True)
        rows = TRUTH[domain][:, ("val", "test").index(split)]
        found[domain] = few_shot_accuracy(embeddings[rows], *sizes)
    return {"accuracy": float(np.mean(list(found.values()))), **found}


if __name__ == "__main__":
    report_answers(judge)
