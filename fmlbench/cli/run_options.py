"""Options of the commands that run candidate code."""

from typing import Annotated

from typer import Option

from fmlbench.execution.sandboxes import SandboxChoice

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
