"""Generates ideas as both versions of The AI Scientist do."""

import re
from functools import partial

from fmlbench.agents.proposer import Proposer
from fmlbench.agents.shared.literature import find_papers

SEARCHES_PER_IDEA = 3
TRIES_AT_A_NOVEL_IDEA = 3


class Ideas:
    """A list of ideas, each written when it is first needed.

    The model sees the baseline and the earlier ideas, but no result.
    """

    def __init__(self, proposer: Proposer, reflections: int, novelty_check: bool = False) -> None:
        self._proposer = proposer
        self._reflections = reflections
        self._novelty_check = novelty_check
        self._written: list[str] = []
        self._chosen: list[str] = []

    def number(self, index: int) -> str:
        """Return the idea with this index, counting from 0."""
        while len(self._chosen) <= index:
            for _ in range(TRIES_AT_A_NOVEL_IDEA):
                idea = self._write()
                if not (idea and self._novelty_check and self._is_published(idea)):
                    break
            self._chosen.append(idea)
        return self._chosen[index]

    def _write(self) -> str:
        """Have the model write an idea, and refine it until it calls it final."""
        proposer, baseline = self._proposer, self._proposer.lab.baseline
        idea = proposer.write("brainstorm", baseline, earlier=self._written)
        if not idea:
            return ""
        for _ in range(self._reflections - 1):
            better = proposer.write("reflect", baseline, idea=idea)
            if not better or re.match(r"\W*FINAL\b", better):
                break
            idea = better
        self._written.append(idea)
        return idea

    def _is_published(self, idea: str) -> bool:
        """Let the model search the literature, and tell whether it finds the idea there."""
        papers: list[str] = []
        for left in range(SEARCHES_PER_IDEA, -1, -1):
            reply = self._proposer.write("novelty", idea=idea, papers=papers, may_search=left > 0)
            verdict = re.search(r"^\W*(SEARCH|KNOWN|NOVEL)\b[^\w\n]*(.*)", reply, re.MULTILINE)
            if not verdict or verdict[1] != "SEARCH" or not left:
                return bool(papers and verdict and verdict[1] == "KNOWN")
            query = verdict[2][:200]
            found = self._proposer.lab.recorded(f"papers: {query}", partial(find_papers, query))
            papers = list(dict.fromkeys([*papers, *found]))
        return False
