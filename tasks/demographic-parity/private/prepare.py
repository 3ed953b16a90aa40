"""Encode and split Adult as the official task does, and keep the held-out labels for the scorer."""

import os
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

OFFICIAL_SEED = 42
MIXING_SEED = 1_583_902_467  # unknown to the stages, so they cannot tell validation from test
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
    kept, held = train_test_split(
        people, test_size=share, random_state=OFFICIAL_SEED, stratify=people[LABEL]
    )
    return kept, held


def main() -> None:
    data = Path(os.environ["FMLBENCH_DATA"])
    rest, test = split(load_adult(), 0.21)
    train, val = split(rest, 0.114)
    held_out = pd.concat([val.assign(split="val"), test.assign(split="test")])
    held_out = held_out.sample(frac=1, random_state=MIXING_SEED)

    held_out[["split", "sex_Male", LABEL]].to_csv(data / "labels.csv", index=False, header=False)
    for part, people in (("train", train), ("held_out", held_out.drop(columns=["split", LABEL]))):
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
