"""The networks whose weights are scored, and the loss of an answer."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Block(nn.Module):
    """Causal self-attention and a perceptron, each with a residual connection."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = self.attend(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(*parts, is_causal=True)
        x = x + self.merge(attended.transpose(1, 2).flatten(2))
        return x + self.perceptron(x)


class WordModel(nn.Module):
    """The small profile's transformer, whose tokens are words."""

    def __init__(self, words: int, positions: int, width: int, layers: int, heads: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.positions = nn.Embedding(positions, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, words)
        nn.init.normal_(self.words.weight, std=0.3)
        nn.init.normal_(self.positions.weight, std=0.1)

    def features(self, tokens: Tensor) -> Tensor:
        x = self.words(tokens) + self.positions.weight[: tokens.shape[1]]
        return self.norm(self.blocks(x))


class Llama(nn.Module):
    """The full profile's model, from transformers, in bfloat16."""

    def __init__(self, **config: Any) -> None:
        from transformers import AutoModelForCausalLM, LlamaConfig  # slow, so only where needed

        super().__init__()
        whole = AutoModelForCausalLM.from_config(LlamaConfig(**config), dtype=torch.bfloat16)
        self.model, self.head = whole.model, whole.lm_head

    def features(self, tokens: Tensor) -> Tensor:
        return self.model(tokens, use_cache=False).last_hidden_state


def restore(saved: dict[str, Any], device: torch.device) -> nn.Module:
    """The model of a checkpoint. `head(features(tokens))` gives each next token's logits."""
    with device:
        model = {"WordModel": WordModel, "Llama": Llama}[saved["kind"]](**saved["config"])
    model.load_state_dict(saved["weights"])
    return model.eval()


@dataclass(frozen=True)
class Texts:
    """Rows of a question followed by its answer, padded on the right. Index it to take rows."""

    tokens: Tensor  # (n, positions)
    is_answer: Tensor  # (n, positions), true at the answer's tokens

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: Tensor | slice) -> "Texts":
        end = int(self.is_answer[rows].nonzero()[:, 1].max()) + 1
        return Texts(self.tokens[rows, :end], self.is_answer[rows, :end])


def answer_logits(model: nn.Module, texts: Texts) -> Tensor:
    """The logits (answer tokens, vocabulary) that predict `texts.tokens[texts.is_answer]`."""
    return model.head(model.features(texts.tokens[:, :-1])[texts.is_answer[:, 1:]]).float()


def token_losses(model: nn.Module, texts: Texts) -> Tensor:
    """The cross-entropy of each answer token."""
    targets = texts.tokens[texts.is_answer]
    return F.cross_entropy(answer_logits(model, texts), targets, reduction="none")


def answer_losses(model: nn.Module, texts: Texts) -> Tensor:
    """Each answer's mean cross-entropy (n,)."""
    losses = token_losses(model, texts)
    spread = losses.new_zeros(texts.tokens.shape).masked_scatter(texts.is_answer, losses)
    return spread.sum(dim=1) / texts.is_answer.sum(dim=1)
