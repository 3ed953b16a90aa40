"""Translates between other programs' formats and ours."""
