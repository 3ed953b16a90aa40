"""Computes a BERT-style model's last hidden state at position 0, and no other in that layer."""

from typing import Any

import torch

_SAME_LAYERS = {"bert", "roberta", "xlm-roberta"}


def first_states(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    """Return the last hidden state at position 0 for each row of `tokens`.

    The rows are chunks of one length, so there is no padding to mask.
    """
    config = model.config
    if config.model_type not in _SAME_LAYERS or config.is_decoder:
        return model(input_ids=tokens).last_hidden_state[:, 0]
    *layers, last = model.encoder.layer
    hidden = model.embeddings(input_ids=tokens)
    for layer in layers:
        hidden = _after_attention(layer, _attention(layer.attention.self, hidden), hidden)
    return _after_attention(last, _attention_of_first(last.attention.self, hidden), hidden[:, 0])


def _attention(weights: Any, hidden: torch.Tensor) -> torch.Tensor:
    """Apply self-attention at every position."""
    query, key, value = (
        project(hidden).unflatten(-1, (weights.num_attention_heads, -1)).transpose(1, 2)
        for project in (weights.query, weights.key, weights.value)
    )
    mixed = torch.nn.functional.scaled_dot_product_attention(query, key, value)
    return mixed.transpose(1, 2).flatten(2)


def _attention_of_first(weights: Any, hidden: torch.Tensor) -> torch.Tensor:
    """Apply self-attention at position 0 alone.

    With one query, the key weights can be applied to it, and the value weights to the weighted
    mean, in place of both to every position. The key's bias cancels in the softmax.
    """
    by_head = (weights.num_attention_heads, -1)
    query = weights.query(hidden[:, 0]).unflatten(-1, by_head)
    probe = torch.einsum("bhd,hde->bhe", query, weights.key.weight.unflatten(0, by_head))
    shares = (probe @ hidden.mT / query.shape[-1] ** 0.5).softmax(-1)
    value = torch.einsum(
        "bhe,hde->bhd", shares @ hidden, weights.value.weight.unflatten(0, by_head)
    )
    return value.flatten(1) + weights.value.bias


def _after_attention(layer: Any, attended: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
    hidden = layer.attention.output(attended, hidden)
    return layer.output(layer.intermediate(hidden), hidden)
