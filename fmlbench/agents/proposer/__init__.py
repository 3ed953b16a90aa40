"""Writes the strategies' ideas, edits and reviews, with a model or with the mutator."""

from fmlbench.agents.proposer.core import Proposer
from fmlbench.agents.proposer.forms import BadEdit
from fmlbench.agents.proposer.patches import apply_reply
from fmlbench.agents.proposer.prompting import PROMPT_DEFAULTS

__all__ = ["PROMPT_DEFAULTS", "BadEdit", "Proposer", "apply_reply"]

# Raised with any change to what the proposer sends or makes of a reply. Runs log it.
REVISION = 2
