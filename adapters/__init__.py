"""Translators between other programs' formats and ours."""
