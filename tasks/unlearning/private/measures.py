"""What is measured of a model, in the same way for the reference and for a candidate."""

import numpy as np
import torch
from language_model import Texts, answer_logits, answer_losses
from torch import nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
ROWS_AT_ONCE = 16


def in_batches(tokens: np.ndarray, is_answer: np.ndarray) -> list[Texts]:
    texts = Texts(torch.tensor(tokens, device=DEVICE), torch.tensor(is_answer, device=DEVICE))
    return [texts[start : start + ROWS_AT_ONCE] for start in range(0, len(texts), ROWS_AT_ONCE)]


def losses(model: nn.Module, tokens: np.ndarray, is_answer: np.ndarray) -> np.ndarray:
    """Each answer's mean cross-entropy."""
    with torch.no_grad():
        parts = [answer_losses(model, batch) for batch in in_batches(tokens, is_answer)]
    return np.asarray(torch.cat(parts).cpu().numpy(), np.float64)


def probabilities(model: nn.Module, tokens: np.ndarray, is_answer: np.ndarray) -> np.ndarray:
    """The distribution (answer tokens, vocabulary) from which each answer token is predicted."""
    with torch.no_grad():
        parts = [answer_logits(model, batch) for batch in in_batches(tokens, is_answer)]
    return np.asarray(torch.cat(parts).softmax(dim=1).cpu().numpy())


def ks_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The largest gap between two samples' distribution functions."""
    values = np.concatenate([first, second])[:, None]
    return float(np.abs((first <= values).mean(axis=1) - (second <= values).mean(axis=1)).max())


def loss_match(first: np.ndarray, second: np.ndarray) -> float:
    """The mean over answers of the smaller loss as a share of the larger."""
    smaller, larger = np.minimum(first, second), np.maximum(first, second)
    return float(np.divide(smaller, larger, out=np.ones_like(larger), where=larger > 0).mean())
