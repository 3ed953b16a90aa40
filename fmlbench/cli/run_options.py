"""Options of the commands that run candidate code."""

from typing import Annotated

from typer import Option

from fmlbench.execution.sandboxes import SandboxChoice

SandboxOption = Annotated[
    SandboxChoice | None,
    Option("--sandbox", help="What confines candidate code. auto takes the first that works."),
]
MovedTaskOption = Annotated[
    str | None, Option("--task", metavar="DIR", help="The task's folder, if it has moved.")
]
