"""Holds what several strategies use."""
