"""The Lab: the only way for an agent to act, and the only writer of a run's events."""
