"""The Lab: the only way for an agent to act, and the only writer of a live run's events.

`session.py` opens and ends a run, and `lab.py` is what the agent holds in between.
"""
