"""Loads a task: its task file, its source, its environment and its data."""
