"""Decides which random instance of a task's data a run gets.

Whatever is made from a secret here is a hash of it, and nothing that a stage is given is made from
either. So no seed, setting or path says anything about a draw.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from fmlbench.digests import digest
from fmlbench.errors import InputError, unknown_name

if TYPE_CHECKING:
    from fmlbench.task.spec import TaskSpec

_LIMIT = 2**63

DrawChoice = int | Literal["secret"]
GetSecret = Callable[[], str]  # called only for a task with draws, since it may write a file


@dataclass(frozen=True)
class Draw:
    """The draws of one run. Its fields are those of `RunStarted`, and None without draws."""

    draw: int | None = None
    secret_id: str | None = None  # names the secret that `draw` was made from, if it was
    fresh_draws_key: str | None = None  # from which the draws of its confirmation follow

    def fresh(self, fresh_seed: int) -> int | None:
        """Return the draw that goes with one of the run's fresh seeds."""
        if self.fresh_draws_key is None:
            return None
        return _number(["fresh draw", self.fresh_draws_key, fresh_seed])

    @property
    def remark(self) -> str:
        """What follows the seed in a heading. It is empty for the fixed draw."""
        if self.secret_id:
            return ", secret draw"
        return f", draw {self.draw}" if self.draw else ""


NO_DRAW = Draw()


@dataclass(frozen=True)
class Draws:
    """The draws of all rounds on one task. Without a `choice`, the task has none."""

    task: str = ""
    choice: DrawChoice | None = None
    secret: str = ""

    @classmethod
    def choose(
        cls, spec: "TaskSpec", profile: str, asked: DrawChoice | None, secret: GetSecret
    ) -> "Draws":
        """Follow what the user asked for, or else the profile's default."""
        choice = draw_choice(spec, profile, asked)
        return cls() if choice is None else cls(spec.name, choice, secret())

    def of_seed(self, seed: int) -> Draw:
        """Return the draws of the round with this seed, which are the same for every entry."""
        if self.choice is None:
            return NO_DRAW
        # Secret for a public draw too, or a stage could work its fresh draw out from its seed.
        key = digest(["fresh draws", self.secret, self.task, seed])[:32]
        if self.choice != "secret":
            return Draw(self.choice, None, key)
        number = _number(["draw", self.secret, self.task, seed])
        return Draw(number, digest(["secret id", self.secret])[:8], key)


def read_draw(given: object) -> DrawChoice:
    """Read a draw as a user gives it, or raise ValueError."""
    if given == "secret":
        return "secret"
    if re.fullmatch(r"[0-9]{1,19}", text := str(given)) and int(text) < _LIMIT:
        return int(text)
    raise ValueError(f'give "secret" or a whole number from 0 to 2**63 - 1, not {given!r:.100}')


def draw_choice(spec: "TaskSpec", profile: str, asked: DrawChoice | None) -> DrawChoice | None:
    """Return a draw's number or "secret", and None for a task without draws."""
    if profile not in spec.profiles:
        raise unknown_name("profile", profile, spec.profiles)
    if spec.has_draws:
        return (spec.profiles[profile].draw or 0) if asked is None else asked
    if asked not in (None, 0, "secret"):
        raise InputError(
            f"{spec.name} has only its fixed data, so there is no draw {asked}. Leave the draw "
            "out. A task with draws says `draws = true` under [prepare]."
        )
    return None


def _number(parts: list[object]) -> int:
    """Return a draw other than the fixed one."""
    return int(digest(parts), 16) % (_LIMIT - 1) + 1
