"""Label the held-out images. A confined process gets the final broadcast, then batch by batch."""

import numpy as np
import torch
from experiment import OUT, SETTINGS, load
from parties import Answer, Party
from torch import Tensor

BATCH = 100


def as_classifier() -> Answer:
    from method.network import classifier

    models: list[Answer] = []

    def answer(message: Tensor) -> Tensor:
        if not models:
            models.append(classifier(message))
            return torch.empty(0)
        with torch.no_grad():
            return models[0](message.view(-1, 3, SETTINGS["side"], SETTINGS["side"])).argmax(dim=1)

    return answer


def main() -> None:
    model, predictions = Party(as_classifier), []
    model.ask((OUT / "model.bin").read_bytes())
    for batch in load("held_out")["images"].cpu().split(BATCH):
        predictions.append(np.frombuffer(model.ask(batch.numpy().tobytes()), np.float32))
        if len(predictions[-1]) != len(batch):  # or answers could wait for later batches
            raise ValueError("the classifier must give one row of logits for each image")
    model.close()
    np.save(OUT / "predictions.npy", np.concatenate(predictions))


if __name__ == "__main__":
    main()
