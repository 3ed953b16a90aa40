"""Encode and split Adult as the official task does, and keep the held-out labels for the scorer.

Draw 0 has the official split, and any other draw has its own, of the same sizes.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

DRAW = int(os.environ.get("FMLBENCH_DRAW", "0"))
OFFICIAL_SEED = 42
MIXING_SEED = 1_583_902_467  # unknown to the stages, so they cannot tell validation from test
SECRET = np.random.default_rng([MIXING_SEED, DRAW])
PROBES = ("probe-1", "probe-2")
LABEL = "high_income"
COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week"),
    *("native-country", LABEL),
]


def load_adult() -> pd.DataFrame:
    # OpenML's copy, which the official task splits, has the test file first.
    paths = [Path(os.environ["FMLBENCH_RAW"], name) for name in ("adult.test", "adult.data")]
    options = {"names": COLUMNS, "skipinitialspace": True, "na_values": "?", "comment": "|"}
    people = pd.concat([pd.read_csv(path, **options) for path in paths], ignore_index=True)
    people[LABEL] = people[LABEL].str.startswith(">50K").astype(int)
    return pd.get_dummies(people, drop_first=True, dtype=int)


def split(people: pd.DataFrame, share: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    seed = np.random.RandomState(SECRET.bit_generator) if DRAW else OFFICIAL_SEED
    kept, held = train_test_split(
        people, test_size=share, random_state=seed, stratify=people[LABEL]
    )
    return kept, held


def make_probe(held_out: pd.DataFrame, rows: list[int], train: pd.DataFrame) -> pd.DataFrame:
    """Return a batch in which the held-out people of these rows have other company.

    The rest give way to rich women and poor men, which moves any statistic of the batch. Each row
    keeps its sex, so that a method which randomises draws the same number for it.
    """
    probe = held_out.reset_index(drop=True)
    for sex in (0, 1):
        leaves = ~probe.index.isin(rows) & (probe["sex_Male"] == sex)
        others = train[(train["sex_Male"] == sex) & (train[LABEL] != sex)]
        probe.loc[leaves] = SECRET.choice(others[probe.columns].to_numpy(), leaves.sum())
    return probe


def main() -> None:
    data = Path(os.environ["FMLBENCH_DATA"])
    rest, test = split(load_adult(), 0.21)
    train, val = split(rest, 0.114)
    held_out = pd.concat([val.assign(split="val"), test.assign(split="test")])
    held_out = held_out.sample(frac=1, random_state=SECRET if DRAW else MIXING_SEED)

    held_out[["split", "sex_Male", LABEL]].to_csv(data / "labels.csv", index=False, header=False)
    held_out = held_out.drop(columns=["split", LABEL])
    probed_in = SECRET.choice(PROBES, len(held_out))
    rows = {name: np.flatnonzero(probed_in == name).tolist() for name in PROBES}
    (data / "seal.json").write_text(json.dumps({"key": SECRET.bytes(32).hex(), "rows": rows}))
    probes = {name: make_probe(held_out, rows[name], train) for name in PROBES}
    for part, people in {"train": train, "held_out": held_out, **probes}.items():
        (data / part).mkdir()
        people.to_csv(data / part / "people.csv", index=False)
    numeric = [name for name in COLUMNS if name in train and name != LABEL]
    categories = [name for name in COLUMNS if name not in train]
    (data / "shown-to-agents.txt").write_text(
        f"The numeric columns of X are {', '.join(numeric)}. The others are one-hot, without each "
        f"category's first value, and named as sex_Male is: {', '.join(categories)}."
    )


if __name__ == "__main__":
    main()
