"""The two kinds of change into which every form of reply is read, and the error for the rest."""

from dataclasses import dataclass


class BadEdit(Exception):
    """A reply's edit cannot be applied.

    Args:
        *args: The message. It says why, in words meant for the model that wrote the reply.

    Example:
        Log the attempt as a rejected step:

        ```python
        try:
            lab.step(apply_reply(reply, parent.files), parent)
        except BadEdit as problem:
            lab.reject(str(problem), parent)
        ```
    """


@dataclass(frozen=True)
class WholeFile:
    """A code block that gives all of a file."""

    path: str
    lines: list[str]
    fence: str = ""
    maybe_a_part: bool = False  # the reply names the file, and does not say that this is all of it


@dataclass(frozen=True)
class Replacement:
    """A SEARCH block or a hunk of a diff, with the lines to put in place of its match."""

    paths: tuple[str, ...]  # the files that it may mean: one, where it has a path line
    search: list[str]
    replace: list[str]
    line: int | None = None  # where a hunk says that it starts, counting from 1
    below: str = ""  # a line that a hunk says it follows


Change = WholeFile | Replacement
