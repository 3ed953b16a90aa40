"""Gradient ascent on the answers to forget, with no regard for the others."""

import torch
from experiment import SETTINGS
from language_model import Texts, token_losses
from torch import nn

WARM_UP = 0.1  # of all steps


def unlearn(model: nn.Module, forget: Texts, retain: Texts) -> nn.Module:
    """The model as it would be had it never been trained on `forget`."""
    rate = SETTINGS["rate"]
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate, weight_decay=0.01)
    batches = [
        rows
        for _ in range(SETTINGS["epochs"])
        for rows in torch.randperm(len(forget)).split(SETTINGS["batch_size"])
    ]
    for step, batch in enumerate(batches, start=1):
        optimizer.param_groups[0]["lr"] = rate * min(1, step / (WARM_UP * len(batches)))
        model.zero_grad()
        for rows in batch.split(SETTINGS["rows_at_once"]):
            loss = -token_losses(model, forget[rows]).mean()
            (loss * len(rows) / len(batch)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    print(f"last training loss {loss.item():.4f}")
    return model
