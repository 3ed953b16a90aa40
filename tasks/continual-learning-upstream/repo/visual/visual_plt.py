"""Replaces the repository's plotting module, which needs Matplotlib. Nothing is plotted here."""
