"""Write down the recipe, the initial weights and the graph of the loss. No data is in reach."""

import json
from dataclasses import asdict

import experiment
import numpy as np
import torch
from graph import per_example_gradients, trace
from method.algorithm import Model, recipe
from torch import Tensor, nn


class Loss(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor, label: Tensor) -> Tensor:
        return self.model.loss(image, label)


def main() -> None:
    loss, side = Loss(Model()), experiment.SETTINGS["side"]
    weights = {name: x.detach() for name, x in loss.named_parameters() if x.requires_grad}

    def function(*inputs: Tensor) -> Tensor:
        return torch.func.functional_call(
            loss, dict(zip(weights, inputs[:-2], strict=True)), inputs[-2:]
        )

    example = torch.zeros(1, 3, side, side), torch.zeros(1, dtype=torch.long)
    calls, constants = trace(function, *weights.values(), *example)
    # A graph that cannot run should fail here, where the message may be shown.
    *initial, image, label = (x.to(experiment.DEVICE) for x in (*weights.values(), *example))
    gradients_of = per_example_gradients(calls, [x.to(experiment.DEVICE) for x in constants])
    gradients_of(initial, image, label)

    design = {"recipe": asdict(recipe()), "calls": calls}
    (experiment.OUT / "design.json").write_text(json.dumps(design))
    np.savez(experiment.OUT / "weights.npz", *weights.values())
    np.savez(experiment.OUT / "constants.npz", *constants)
    torch.save(loss.model, experiment.OUT / "model.pt")


if __name__ == "__main__":
    main()
