"""Split COMPAS as the official task does, and keep the held-out labels for the scorer."""

import csv
import os
import pickle
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np

OFFICIAL_SEED = 233
MIXING_SEED = 7_310_584_629  # unknown to the stages, so they cannot tell validation from test


def load_compas() -> Any:
    source, name = Path(os.environ["FMLBENCH_SOURCE"]), "compas-scores-two-years.csv"
    shutil.copy(Path(os.environ["FMLBENCH_RAW"], name), source / "aif360/data/raw/compas" / name)
    sys.path.insert(0, str(source))
    from aif360.algorithms.preprocessing.optim_preproc_helpers import data_preproc_functions

    return data_preproc_functions.load_preproc_data_compas()


def save(dataset: Any, folder: Path) -> None:
    # AIF360's metadata links each split to the whole data set, and its row names are COMPAS's ids.
    dataset.metadata = {
        key: dataset.metadata[key] for key in ("label_maps", "protected_attribute_maps")
    }
    dataset.instance_names = [str(row) for row in range(len(dataset.features))]
    folder.mkdir()
    (folder / "dataset.pickle").write_bytes(pickle.dumps(dataset))


def main() -> None:
    data = Path(os.environ["FMLBENCH_DATA"])
    compas = load_compas()
    np.random.seed(OFFICIAL_SEED)
    train, rest = compas.split([0.7], shuffle=True)
    val, _ = rest.split([0.3], shuffle=True)
    in_val = set(val.instance_names)

    held_out = rest.subset(
        np.random.default_rng(MIXING_SEED).permutation(len(rest.features)).tolist()
    )
    sex = held_out.protected_attributes[:, held_out.protected_attribute_names.index("sex")]
    with (data / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            ("val" if name in in_val else "test", int(group), int(label))
            for name, group, label in zip(
                held_out.instance_names, sex, held_out.labels.ravel(), strict=True
            )
        )
    held_out.labels = np.zeros_like(held_out.labels)
    held_out.scores = np.zeros_like(held_out.scores)
    save(train, data / "train")
    save(held_out, data / "held_out")
    (data / "shown-to-agents.txt").write_text(
        f"The training set is a BinaryLabelDataset with features of shape {train.features.shape}, "
        f"all 0 or 1: {', '.join(train.feature_names)}. The label is {train.label_names[0]}, and "
        f"its favourable value is {train.favorable_label:g}."
    )


if __name__ == "__main__":
    main()
