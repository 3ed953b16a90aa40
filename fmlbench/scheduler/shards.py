"""One of N equal parts of a sweep, for a job array."""

import re
from dataclasses import dataclass

from fmlbench.errors import InputError
from fmlbench.scheduler.grid import Cell


@dataclass(frozen=True)
class Shard:
    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not found or not max(1, int(found[1])) <= int(found[2]):
            raise InputError(f"--shard takes I/N with I from 1 to N, such as 2/8, not {text!r}.")
        return cls(int(found[1]), int(found[2]))

    def of(self, cells: list[Cell]) -> list[Cell]:
        """Pick this shard's cells. Shard 0 is shard N, so an array may count from 0 or from 1."""
        return cells[(self.number - 1) % self.count :: self.count]

    def part_of(self, limit: float, cells: list[Cell]) -> float:
        """Return this shard's part of a spending limit, by its cells that can cost money."""
        paying = sum(cell.entry.may_pay for cell in cells)
        ours = sum(cell.entry.may_pay for cell in self.of(cells))
        return limit if ours == paying else limit * ours / paying
