"""A client of FedAvg: one epoch of plain SGD from the server's weights."""

import torch
from experiment import SETTINGS
from torch import Tensor
from torch.nn import functional as F

from method.network import Network


class Client:
    def __init__(self, images: Tensor, labels: Tensor) -> None:
        """Keep this client's images (n, 3, side, side), with pixels from 0 to 1, and labels."""
        self.images, self.labels = images, labels
        self.network = Network()
        self.optimizer = torch.optim.SGD(self.network.parameters(), SETTINGS["learning_rate"])

    def reply(self, message: Tensor) -> Tensor:
        """Answer one round's broadcast."""
        self.network.set_weights(message)
        for rows in torch.randperm(len(self.labels)).split(SETTINGS["batch_size"]):
            loss = F.cross_entropy(self.network(self.images[rows]), self.labels[rows])
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        return self.network.weights()
