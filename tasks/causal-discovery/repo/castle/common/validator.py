"""Stands in for gCastle's argument checks, whose module imports PyTorch."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

Function = Callable[..., Any]


def check_args_value(choices: Mapping[str, Collection[object]]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def checked(*positional: Any, **named: Any) -> Any:
            for name in named.keys() & choices.keys():
                if named[name] not in choices[name]:
                    raise ValueError(f"{name} must be one of {choices[name]}")
            return function(*positional, **named)

        return checked

    return decorate
