"""The values and errors of `Lab.ask`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

from fmlbench.errors import RunStopped
from fmlbench.events import ModelCalled
from fmlbench.llm.completion import Messages

Question = str | Sequence[Mapping[str, Any]]

TOO_LONG = "the prompt is too long for the model"


class Reply(str):
    """A reply's text. `problem` says why it should not be used, as when it was cut off."""

    problem: str | None

    def __new__(cls, text: str = "", problem: str | None = None) -> Self:
        reply = super().__new__(cls, text)
        reply.problem = problem
        return reply


class ModelFailed(RunStopped):
    """The model cannot be reached, or refuses the key or the request."""


class PromptTooLong(ModelFailed):
    """An agent that can shorten its prompt may catch this and go on."""


def as_messages(question: Question) -> Messages:
    given = [{"role": "user", "content": question}] if isinstance(question, str) else question
    if not (
        isinstance(given, Sequence)
        and given
        and all(isinstance(each, Mapping) and {"role", "content"} <= each.keys() for each in given)
    ):
        raise TypeError('lab.ask takes a text, or a list of {"role": ..., "content": ...}.')
    plain = json.loads(json.dumps([dict(each) for each in given], allow_nan=False))
    storable: Any = ModelCalled(request=plain).request  # what is sent is what is logged
    return list(storable)
