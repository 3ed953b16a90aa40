"""Noticing that a server cut a prompt to its context and said nothing, as Ollama does."""

import re

from fmlbench.llm.completion import Messages
from fmlbench.llm.messages import text_of

# A word, punctuation that stands alone, or a line break. Tokenizers make a token or more of each.
_PIECE = re.compile(r"[^\W_]{1,16}|(?<!\S)[^\w\s]+(?!\S)|(?<=\w)\n")


def fewest_tokens(messages: Messages) -> int:
    """Return a number that the prompt's tokens will not fall below.

    The model's own turns are left out, since a chat template may drop their reasoning.
    """
    texts = (text_of(each.get("content")) for each in messages if each["role"] != "assistant")
    return sum(len(_PIECE.findall(text)) for text in texts)


def is_a_context_size(tokens: int) -> bool:
    """Tell whether a count is what a server cuts to: its context or half that, give or take a few.

    A count that is too low and is no such size may only be one that leaves out cached tokens.
    """
    nearest = 1024 * round(tokens / 1024) or 512
    return abs(tokens - nearest) <= 5
