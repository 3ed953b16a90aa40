"""The choices in DP-SGD that leave its guarantee intact."""

from dataclasses import dataclass, field
from typing import Any

OPTIMIZERS = ("SGD", "Adam", "AdamW", "NAdam", "RAdam", "RMSprop", "Adagrad")


@dataclass(frozen=True)
class Recipe:
    batch_size: int  # on average: each image joins a batch by chance
    clipping_norm: float
    learning_rates: list[float]  # one for each step
    optimizer: str = "SGD"
    options: dict[str, Any] = field(default_factory=dict)  # the optimiser's keyword arguments
    averaging: float = 0.0  # the decay of a moving average of the weights, which is the result

    def __post_init__(self) -> None:
        if self.optimizer not in OPTIMIZERS:
            raise ValueError(f"optimizer must be one of {', '.join(OPTIMIZERS)}")
        if not 1e-4 <= self.clipping_norm <= 1e4:
            raise ValueError("clipping_norm must lie between 1e-4 and 1e4")
        if not (self.batch_size >= 1 and isinstance(self.learning_rates, list)):
            raise ValueError("batch_size must be at least 1, and learning_rates a list")
