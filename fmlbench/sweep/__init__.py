"""A grid of runs: what it holds, what the store has of it, and running the rest."""
