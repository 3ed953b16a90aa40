"""The command line. Thin: parse, call, print.

Each command imports what it needs when it runs, which keeps `--help` quick.
"""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
from typing import Annotated

import typer

from fmlbench import __version__
from fmlbench.cli.ctrl_c import stopping_at_once
from fmlbench.errors import FmlbenchError, with_hint
from fmlbench.platforms import require_linux
from fmlbench.terminal import printable

# These only read and write tables, so they run no code of the user's and work on any system.
_ON_TABLES = {"embed", "export", "query", "report", "runs", "show", "sql"}
_ON_ANY_SYSTEM = _ON_TABLES | {"exclude", "import", "migrate", "rename", "verify", "view"}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _add_commands() -> None:
    """Each module here lists its `COMMANDS`, or has a `GROUP` of them."""
    for listed in pkgutil.iter_modules(__path__):
        if not listed.ispkg:
            module = importlib.import_module(f"{__name__}.{listed.name}")
            for command in getattr(module, "COMMANDS", ()):
                # A statement may open with a comment, which looks like an option.
                lenient = {"ignore_unknown_options": command.__name__ == "sql"}
                app.command(command.__name__.rstrip("_"), context_settings=lenient)(command)
            if hasattr(module, "GROUP"):
                app.add_typer(module.GROUP)
    app.registered_commands.sort(key=lambda command: command.name or "")


_add_commands()


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fmlbench {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    store: Annotated[
        str | None, typer.Option(metavar="DIR", help="The store, for any command.")
    ] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Run ML research agents on real tasks, log every event, and answer in SQL.

    \b
    Start with:
      fmlbench run fairness random-search --steps 5
      fmlbench query performance
    """
    command = context.invoked_subcommand
    if command not in _ON_ANY_SYSTEM and not {"-h", "--help"} & set(sys.argv):
        require_linux(f"`fmlbench {command}`")
    if command in _ON_TABLES:
        context.with_resource(stopping_at_once())
    if store:
        os.environ["FMLBENCH_STORE"] = store
    if command in ("query", "runs", "show", "sql", "view"):
        # These run no code of the user's. Frequent collections while they import would take a
        # tenth of their time, and so would the last one.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # The idle threads of NumPy and SciPy would each spin for 2^28 cycles before they sleep.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")


def main() -> None:
    # Arrow's own allocator keeps megabytes that our few, small tables never need again.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # UTF-8, as tables are. By the locale, a pipe on Windows would take only Latin letters.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(prog_name="fmlbench")
    except FmlbenchError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(printable(f"Error: {with_hint(error)}"), file=sys.stderr)
        sys.exit(1)
