"""Label a probe or the held-out people, one a line. Validation and test rows arrive mixed."""

import pickle
import sys

import numpy as np
from experiment import MODEL, OUT, load_people, seed_everything


def main(part: str) -> None:
    seed_everything()
    people = load_people(part)
    predicted = pickle.loads(MODEL.read_bytes()).predict(people, people["sex_Male"].to_numpy())
    np.savetxt(OUT / "predictions.txt", np.ravel(predicted), fmt="%g")


if __name__ == "__main__":
    main(sys.argv[1])
