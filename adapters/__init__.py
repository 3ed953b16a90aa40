"""Translators for foreign formats."""
