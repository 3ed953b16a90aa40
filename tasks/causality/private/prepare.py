"""Split each realisation as the official task does, and keep the true effects for the scorer."""

import json
import os
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

OFFICIAL_SEED = 42
MIXING_SEED = 2_906_417_853  # unknown to the stages, so they cannot tell validation from test
INFANTS = 747


def main() -> None:
    data = Path(os.environ["FMLBENCH_DATA"])
    # One split for all realisations: they share their infants.
    rest, test = train_test_split(np.arange(INFANTS), test_size=0.21, random_state=OFFICIAL_SEED)
    train, val = train_test_split(rest, test_size=0.114, random_state=OFFICIAL_SEED)
    held_out = np.random.default_rng(MIXING_SEED).permutation(np.concatenate([val, test]))

    (data / "train").mkdir()
    (data / "held_out").mkdir()
    truth = {}
    for realisation in json.loads(os.environ["FMLBENCH_SETTINGS"])["realisations"]:
        path = Path(os.environ["FMLBENCH_RAW"], f"ihdp_npci_{realisation}.csv")
        table = np.loadtxt(path, delimiter=",")
        treatment, factual, counterfactual, mu0, mu1 = table[:, :5].T
        covariates = table[:, 5:]
        np.savez(
            data / "train" / f"{realisation}.npz",
            covariates=covariates[train],
            treatment=treatment[train],
            outcome=factual[train],
        )
        np.save(data / "held_out" / f"{realisation}.npy", covariates[held_out])
        effect = (factual - counterfactual) * (2 * treatment - 1)
        truth[realisation] = [
            ("val" if row in val else "test", effect[row], mu1[row] - mu0[row]) for row in held_out
        ]
    (data / "truth.json").write_text(json.dumps(truth))


if __name__ == "__main__":
    main()
