"""Hosting other programs as agents: a sandboxed copy, `evaluate`, and the transcript."""
