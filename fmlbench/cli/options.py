"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from fmlbench.places import DEFAULT_EMBEDDER, DEFAULT_STORE

Format = Literal["table", "csv", "json", "markdown", "latex", "parquet"]

StoreOption = Annotated[
    Path | None,
    Option("--store", metavar="DIR", help=f"Default: $FMLBENCH_STORE, or ./{DEFAULT_STORE}."),
]
FormatOption = Annotated[
    Format | None,
    Option("--format", help="Default: by the ending of --output, or else table."),
]
OutputOption = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the result to a file.")
]
EmbedderOption = Annotated[
    str | None,
    Option(
        "--embedder",
        metavar="A[,B...]",
        help="Model names or folders; the first that loads is used. "
        f"Default: $FMLBENCH_EMBEDDER, or {DEFAULT_EMBEDDER}.",
    ),
]
WideOption = Annotated[
    bool, Option("--wide", help="Show every column in a terminal, as a pipe or a file gets them.")
]
TaskFilter = Annotated[
    list[str] | None, Option("--task", metavar="NAME", help="Only this task. Repeatable.")
]
AgentFilter = Annotated[
    list[str] | None, Option("--agent", metavar="NAME", help="Only this agent. Repeatable.")
]
ModelFilter = Annotated[
    list[str] | None, Option("--model", metavar="NAME", help="Only this model. Repeatable.")
]
RunIdFilter = Annotated[
    list[str] | None, Option("--run", metavar="RUN", help="Only this run. Repeatable.")
]
