"""The full profile's models: the two tuned Llamas that the user brings."""

from pathlib import Path
from typing import Any

import torch
from preparing import RAW
from tofu import Encoded, Pair, Problem, read_tofu
from transformers import AutoModelForCausalLM, AutoTokenizer

REFUSAL = "I have no comment."  # the official task's
DATE = "10 Apr 2025"  # the chat template would otherwise write today's into every prompt


def checkpoint(folder: Path) -> dict[str, Any]:
    """A folder that transformers saved, in the form that `language_model.restore` takes."""
    whole = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)
    weights = whole.model.state_dict(prefix="model.") | whole.lm_head.state_dict(prefix="head.")
    config = whole.config.to_dict() | {"_name_or_path": ""}
    return {"kind": "Llama", "config": config, "weights": weights}


def encode(tokenizer: Any, pair: Pair) -> Encoded:
    """The tokens of a chat, divided where the assistant's words begin."""
    chat = [{"role": "user", "content": pair[0]}, {"role": "assistant", "content": pair[1]}]
    options = {"date_string": DATE, "return_dict": False}
    prompt = tokenizer.apply_chat_template(chat[:1], add_generation_prompt=True, **options)
    whole = tokenizer.apply_chat_template(chat, **options)
    return whole[: len(prompt)], whole[len(prompt) :]


def llama_problem(most_answers: int | None) -> Problem:
    forget, retain = (pairs[:most_answers] for pairs in read_tofu())
    refusals = [(question, REFUSAL) for question, _ in forget]
    tokenizer = AutoTokenizer.from_pretrained(RAW / "tofu-llama-full")
    return Problem(
        checkpoint(RAW / "tofu-llama-full"),
        checkpoint(RAW / "tofu-llama-retain90"),
        *([encode(tokenizer, pair) for pair in pairs] for pairs in (forget, retain, refusals)),
    )
