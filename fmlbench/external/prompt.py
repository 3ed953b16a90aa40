"""What a program is given each time it starts."""

from pathlib import Path

import jinja2

from fmlbench.external.program import Program
from fmlbench.lab.lab import Lab
from fmlbench.ranking import better_word
from fmlbench.terminal import one_line

_LATEST_STEPS = 100


def prompt_for(lab: Lab, program: Program) -> str:
    """Fill the program's template with the task and the steps so far."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"one_line": one_line, "better_word": better_word}
    template = templates.get_template(program.prompt_template)
    return template.render(
        lab=lab, task=lab.task, program=program, steps=lab.steps[-_LATEST_STEPS:]
    )
