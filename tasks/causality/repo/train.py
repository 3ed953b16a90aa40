"""Fit one model to the observed outcomes of each realisation."""

import gc
import os

import numpy as np
from experiment import DATA, SETTINGS, load_model, save_model, seed_everything


def main() -> None:
    from causalml.inference.tf import DragonNet

    schedule = {"epochs": SETTINGS["epochs"]}
    if os.environ.get("FMLBENCH_TRIAL", "") not in ("", "0"):
        schedule = {"adam_epochs": 1, "epochs": 1}
    for realisation in SETTINGS["realisations"]:
        print(f"Realisation {realisation}")
        train = np.load(DATA / "train" / f"{realisation}.npz")
        seed_everything()
        model = DragonNet(val_split=0.3, verbose=2, **schedule)
        model.fit(train["covariates"], train["treatment"], train["outcome"])
        save_model(model, realisation)
    # A model that does not load should fail here, where the traceback is shown.
    load_model(realisation).predict_tau(train["covariates"])


if __name__ == "__main__":
    main()
    gc.freeze()  # or the exit spends a second collecting TensorFlow's objects
