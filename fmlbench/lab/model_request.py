"""What an agent passes to `lab.ask`, checked and made fit for the log."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from fmlbench.digests import digest
from fmlbench.errors import InputError
from fmlbench.events import ModelCalled
from fmlbench.lab.types import Question
from fmlbench.llm.completion import Messages, Tools, dig
from fmlbench.llm.settings import check_settings

_TOOL = '{"type": "function", "function": {"name": ..., "description": ..., "parameters": ...}}'


@dataclass(frozen=True)
class ModelRequest:
    """One call of `lab.ask`."""

    messages: Messages
    tools: Tools
    model: str | None  # None for the run's own
    settings: dict[str, Any]  # those of this call alone
    label: str | None

    @classmethod
    def checked(
        cls,
        question: Question,
        tools: Sequence[Mapping[str, Any]] | None,
        model: str | None,
        label: str | None,
        settings: Mapping[str, Any],
    ) -> Self:
        """Make a request, and raise TypeError or ValueError for what no provider would take."""
        for name, value in (("model", model), ("label", label)):
            if not isinstance(value, str | None):
                raise TypeError(f"lab.ask takes a text as its {name}, not {value!r}.")
        try:
            check_settings({k: v for k, v in settings.items() if v is not None}, prefix="")
        except InputError as error:
            raise ValueError(f"lab.ask: {error}") from None
        return cls(_messages(question), _tools(tools), model, _storable(settings), label)

    @property
    def as_logged(self) -> Any:
        """The list of messages, or an object if there are also tools or settings."""
        further = {"tools": self.tools, "settings": self.settings}
        given = {name: value for name, value in further.items() if value}
        return {"messages": self.messages, **given} if given else self.messages

    @property
    def hash(self) -> str:
        """What a resumed run finds the reply by. The label is not part of it."""
        return digest([self.model, self.as_logged] if self.model else self.as_logged)


def _messages(question: Question) -> Messages:
    given = [{"role": "user", "content": question}] if isinstance(question, str) else question
    if not (isinstance(given, Sequence) and given and all(map(_is_message, given))):
        raise TypeError('lab.ask takes a text, or a list of {"role": ..., "content": ...}.')
    messages: Messages = _storable(list(given))
    for each in messages:
        if each["role"] == "tool" and not isinstance(each.get("tool_call_id"), str):
            raise TypeError('A message with the role "tool" needs its call\'s "tool_call_id".')
        if each["role"] == "tool" and not isinstance(each["content"], str | list):
            raise TypeError('The "content" of a tool\'s result is a text. Use str or json.dumps.')
        if not all(map(_is_tool_call, each.get("tool_calls") or [])):
            raise TypeError('Give "tool_calls" as a reply has them, or append reply.message.')
    return messages


def _is_message(given: object) -> bool:
    return (
        isinstance(given, Mapping)
        and "role" in given
        and ("content" in given or bool(given.get("tool_calls")))
    )


def _is_tool_call(call: Any) -> bool:
    parts = dig(call, "id"), dig(call, "function", "name"), dig(call, "function", "arguments")
    return all(isinstance(part, str) for part in parts)


def _tools(given: Sequence[Mapping[str, Any]] | None) -> Tools:
    tools = _storable(given or [])
    if not isinstance(tools, list) or not all(dig(each, "function", "name") for each in tools):
        raise TypeError(f"lab.ask takes its tools as a list of {_TOOL}.")
    return [{"type": "function"} | each for each in tools]


def _storable(value: Any) -> Any:
    """Return a value as the log will hold it, so that what is sent is what is logged."""
    plain = json.loads(json.dumps(value, allow_nan=False, default=_as_dict))
    return ModelCalled(request=plain).request


def _as_dict(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"lab.ask takes only what JSON can hold, not {type(value).__name__}.")
    return dict(value)
