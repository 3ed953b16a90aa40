"""Code in, outcome out: a candidate's stages, its scores, and the feedback on it."""
