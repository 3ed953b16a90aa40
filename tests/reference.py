"""Prints docs/reference.md, from the docstrings of the public names. Run by `make reference`."""

import inspect
import pkgutil
import re
import textwrap

import fmlbench

# Beside `fmlbench.__all__`: what the Lab hands to an agent, and what the manual teaches.
ALSO_PUBLIC = [
    "fmlbench.lab.types.TaskBrief",
    "fmlbench.lab.types.Reply",
    "fmlbench.agents.proposer.Proposer",
    "fmlbench.agents.proposer.apply_reply",
    "fmlbench.agents.proposer.BadEdit",
    "fmlbench.agents.lineage.ranked",
]
HANDED_OUT = {"TaskBrief", "Reply"}  # a program gets these from the Lab
CONSTRUCTED_BY_USERS = {"BenchmarkExecutor", "Candidate", "Proposer"}
FIRST = ["run", "sweep", "query", "connect", "open_lab", "Lab", "Step", "Candidate"]

INTRODUCTION = """\
# API reference

This page is written from the docstrings by `make reference`.
[Writing an agent](agent-api.md) is the guide to it.
"""


def parameters(function):
    """The signature without its annotations, which the docstring puts in words."""
    signature = inspect.signature(function)
    kept = [each for each in signature.parameters.values() if each.name != "self"]
    plain = [each.replace(annotation=each.empty) for each in kept]
    return signature.replace(parameters=plain, return_annotation=signature.empty)


def as_markdown(docstring):
    text, *sections = re.split(r"^(\w+):\n", docstring, flags=re.MULTILINE)
    parts = [text.strip()]
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if title in ("Args", "Attributes", "Raises"):
            body = re.sub(r"^([*\w]+):", r"- `\1`:", body, flags=re.MULTILINE)
            body = body.replace("\n    ", "\n  ")
        parts += [f"**{'Arguments' if title == 'Args' else title}**", body]
    return "\n\n".join(parts)


def section(level, title, thing):
    assert thing.__doc__, f"{title} is public, so it needs a docstring"
    return f"{'#' * level} `{title}`\n\n{as_markdown(inspect.getdoc(thing))}\n"


def sections_of(path):
    thing, name = pkgutil.resolve_name(path), path.rpartition(".")[2]
    title = name if name in HANDED_OUT else path
    if inspect.isfunction(thing) or name in CONSTRUCTED_BY_USERS:
        title += str(parameters(thing))
    yield section(2, title, thing)
    for member, value in vars(thing).items() if inspect.isclass(thing) else ():
        if isinstance(value, property) and not member.startswith("_"):
            yield section(3, f"{name}.{member}", value)
        elif inspect.isfunction(value) and not member.startswith("_"):
            yield section(3, f"{name}.{member}{parameters(value)}", value)


def reference():
    names = [*FIRST, *(name for name in fmlbench.__all__ if name not in FIRST)]
    paths = [*(f"fmlbench.{name}" for name in names), *ALSO_PUBLIC]
    return "\n".join([INTRODUCTION, *(text for path in paths for text in sections_of(path))])


if __name__ == "__main__":
    print(reference(), end="")
