"""Helps an author to make a task and to check it."""
