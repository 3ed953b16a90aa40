"""This package turns the code of each step into a vector, and measures sets of vectors."""
