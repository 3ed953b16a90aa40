"""Deciding which runs to start, and starting them here or on a cluster."""
