"""Estimate each held-out infant's effect, one a line. Validation and test rows arrive mixed."""

import gc

import numpy as np
from experiment import DATA, OUT, SETTINGS, load_model, seed_everything


def main() -> None:
    for realisation in SETTINGS["realisations"]:
        seed_everything()
        covariates = np.load(DATA / "held_out" / f"{realisation}.npy")
        effects = load_model(realisation).predict_tau(covariates)
        np.savetxt(OUT / f"effects-{realisation}.txt", np.ravel(effects))


if __name__ == "__main__":
    main()
    gc.freeze()  # or the exit spends a second collecting TensorFlow's objects
