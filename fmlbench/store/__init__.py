"""The event log on disk. Knows events, and nothing of tasks or agents."""
