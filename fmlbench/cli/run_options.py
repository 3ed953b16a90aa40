"""Options of the commands that run candidate code."""

import json
from typing import Annotated, Any

from typer import Argument, Option

from fmlbench.errors import InputError
from fmlbench.execution.sandboxes import SandboxChoice
from fmlbench.llm.providers import PROVIDERS

RunArgument = Annotated[
    str, Argument(metavar="RUN", help="A run's id, the start of one, or latest.")
]
SandboxOption = Annotated[
    SandboxChoice | None,
    Option("--sandbox", help="What confines candidate code. auto takes the first that works."),
]
DrawOption = Annotated[
    str | None,
    Option(
        "--draw",
        metavar="N|secret",
        help="Which random instance of the task's data. Default: the profile's, or the fixed 0.",
    ),
]
MovedTaskOption = Annotated[
    str | None, Option("--task", metavar="DIR", help="The task's folder, if it has moved.")
]
MovedAgentOption = Annotated[
    str | None, Option("--agent", metavar="FILE", help="The agent's file, if it has moved.")
]
WorkersOption = Annotated[
    int | None, Option("--workers", metavar="N", min=1, help="Candidates at once.")
]
ModelOption = Annotated[
    str | None,
    Option(
        "--model",
        metavar="PROVIDER/NAME",
        help=f"From {', '.join(PROVIDERS)}; or mutator, which needs no key.",
    ),
]
BaseUrlOption = Annotated[
    str | None,
    Option("--base-url", metavar="URL", help="The model's server, if not its provider's own."),
]
PriceOption = Annotated[
    str | None, Option("--price", metavar="IN,OUT", help="The model's dollars per million tokens.")
]
SettingsOption = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="A parameter of the agent, or with model.KEY of its model. Repeatable.",
    ),
]
MaxTimeOption = Annotated[
    str | None, Option("--max-time", metavar="DURATION", help="For each run, such as 90s or 1h30m.")
]
MaxTokensOption = Annotated[
    int | None, Option("--max-tokens", metavar="N", min=1, help="For each run, in and out.")
]
MaxCostOption = Annotated[float | None, Option("--max-cost", metavar="USD", help="For each run.")]
NameOption = Annotated[
    str | None, Option("--name", metavar="LABEL", help="The agent's name in the tables.")
]


def given(**options: Any) -> dict[str, Any]:
    """Keep the options that the user gave."""
    return {name: value for name, value in options.items() if value is not None}


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    return dict(map(_parse_setting, settings or []))


def _parse_setting(setting: str) -> tuple[str, Any]:
    """Read KEY=VALUE. The value is JSON where it reads as such, and text otherwise."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not key or not equals:
        raise InputError(f"--set takes KEY=VALUE, not {setting!r}.")
    spelled = {"True": "true", "False": "false"}.get(text, text)
    if text[:1] == "." and text[1:].isdigit():
        spelled = "0" + text
    try:
        return key, json.loads(spelled, parse_constant=str)
    except ValueError:
        return key, text
