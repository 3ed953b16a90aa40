"""Options of the commands that run candidate code."""

from typing import Annotated, Literal

from typer import Option

SandboxOption = Annotated[
    Literal["auto", "bubblewrap", "landlock", "none"] | None,
    Option("--sandbox", help="What confines candidate code. auto takes the first that works."),
]
MovedTaskOption = Annotated[
    str | None, Option("--task", metavar="DIR", help="The task's folder, if it has moved.")
]
