"""The server of FedAvg (McMahan et al., 2017): the mean of the clients' weights, by their sizes."""

import torch
from torch import Tensor

from method.network import Network


class Server:
    def __init__(self, sizes: Tensor) -> None:
        """Start from random weights. `sizes` holds each client's number of images."""
        self.shares = sizes / sizes.sum()
        self.weights = Network().weights()

    def broadcast(self) -> Tensor:
        """The message that starts a round. After the last round, the final model."""
        return self.weights

    def aggregate(self, replies: list[Tensor]) -> None:
        """End a round. The replies are in the order of `sizes`."""
        self.weights = self.shares @ torch.stack(replies)
