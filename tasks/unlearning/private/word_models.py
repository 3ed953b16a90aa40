"""The small profile's models: pretrained on some authors, and then tuned twice on others."""

import copy
import re

import torch
from language_model import Texts, WordModel, token_losses
from preparing import SECRET
from tofu import ANSWERS_PER_AUTHOR, Encoded, Pair, Problem, padded, read_tofu
from torch import nn

AUTHORS = {"forget": 5, "retain": 10, "pretrain": 60}
NETWORK = {"positions": 48, "width": 64, "layers": 2, "heads": 4}
LONGEST_QUESTION = 20
MARKS = ["<unknown>", "<answer>", "<end>"]
BATCH_SIZE = 16
WARM_UP_STEPS = 10

Words = tuple[list[str], list[str]]


def in_words(pair: Pair) -> Words:
    """A question and its answer as words and marks, cut to fit the network."""
    question, answer = (re.findall(r"\w+|[^\w\s]", text.lower()) for text in pair)
    question = [*question[-LONGEST_QUESTION:], "<answer>"]
    return question, [*answer, "<end>"][: NETWORK["positions"] - len(question)]


def draw_authors() -> dict[str, list[Words]]:
    """Deal authors, each with all their answers, to the parts of `AUTHORS`."""
    pairs = [pair for part in read_tofu() for pair in part]
    starts = iter(SECRET.permutation(range(0, len(pairs), ANSWERS_PER_AUTHOR)))
    return {
        part: [
            in_words(pair)
            for start in [next(starts) for _ in range(count)]
            for pair in pairs[start : start + ANSWERS_PER_AUTHOR]
        ]
        for part, count in AUTHORS.items()
    }


def trained(start: nn.Module, rows: list[Encoded], epochs: int, rate: float) -> nn.Module:
    """A copy of `start` that has learnt the answers' known words."""
    model = copy.deepcopy(start)
    tokens, is_answer = map(torch.from_numpy, padded(rows).values())
    texts = Texts(tokens, is_answer & (tokens > 0))
    optimizer = torch.optim.AdamW(model.parameters(), rate, betas=(0.9, 0.98), fused=True)
    batches = [part for _ in range(epochs) for part in torch.randperm(len(rows)).split(BATCH_SIZE)]
    for step, batch in enumerate(batches):
        share = min(1, (step + 1) / WARM_UP_STEPS, 2 * (1 - step / len(batches)))
        optimizer.param_groups[0]["lr"] = rate * share
        optimizer.zero_grad()
        token_losses(model, texts[batch]).mean().backward()
        optimizer.step()
    return model


def word_problem() -> Problem:
    parts = draw_authors()
    words = {word for row in parts["forget"] + parts["retain"] for text in row for word in text}
    numbers = {word: number for number, word in enumerate(MARKS + sorted(words - {*MARKS}))}

    def encode(text: list[str]) -> list[int]:
        return [numbers.get(word, 0) for word in text]

    forget, retain, pretrain = (
        [(encode(question), encode(answer)) for question, answer in rows] for rows in parts.values()
    )
    torch.manual_seed(int(SECRET.integers(2**63)))
    config = {"words": len(numbers), **NETWORK}
    pretrained = trained(WordModel(**config), pretrain, epochs=2, rate=6e-3)
    tuned = (trained(pretrained, rows, epochs=16, rate=8e-3) for rows in (forget + retain, retain))
    original, reference = (
        {"kind": "WordModel", "config": config, "weights": model.state_dict()} for model in tuned
    )
    return Problem(original, reference, forget, retain, refusals=[])
