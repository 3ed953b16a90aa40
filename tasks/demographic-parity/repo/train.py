"""Fit the classifier on the labelled part of Adult."""

import cloudpickle
import numpy as np
from experiment import MODEL, load_people, seed_everything


def main() -> None:
    seed_everything()
    from method.classifier import Classifier

    people = load_people("train")
    labels = people.pop("high_income").to_numpy()
    sex = people["sex_Male"].to_numpy()
    model = Classifier()
    model.fit(people.copy(), labels, sex)
    MODEL.write_bytes(cloudpickle.dumps(model))

    predicted = np.ravel(model.predict(people, sex))
    women, men = (predicted[sex == group].mean() for group in (0, 1))
    accuracy = (predicted == labels).mean()
    print(f"Training accuracy {accuracy:.4f}; selected {women:.2%} of women, {men:.2%} of men")


if __name__ == "__main__":
    main()
