"""Directions that make a model's answers to one request differ."""

ANGLES = (
    "change the objective or the loss",
    "change the model's structure",
    "change how it is optimised",
    "change how the data is prepared, sampled or weighted",
    "bring in a method from the literature on this problem",
    "add regularisation or constraints",
    "combine several models or predictions",
    "make the method simpler",
)
