"""Tasks: the task file, its source, its environment and its data."""
