"""Writes its own prompts, and has fmlbench read the replies."""

from fmlbench.agents.proposer import apply_reply


def search(lab):
    while lab.steps_left:
        reply = lab.ask(f"{lab.steps_left} steps are left. Improve:\n{lab.best.files['model.py']}")
        lab.step(apply_reply(reply, lab.best.files), lab.best)
