"""Fit the model on the labelled part of COMPAS."""

import gc

from experiment import load_dataset, save_model, start_session


def main() -> None:
    from aif360.algorithms.inprocessing.adversarial_debiasing import AdversarialDebiasing

    train = load_dataset("train")
    session = start_session()
    model = AdversarialDebiasing(
        unprivileged_groups=[{"sex": 0}],
        privileged_groups=[{"sex": 1}],
        scope_name="debiased_classifier",
        sess=session,
    )
    model.fit(train)
    save_model(model, session)


if __name__ == "__main__":
    main()
    gc.freeze()  # or the exit spends a second collecting TensorFlow's objects
