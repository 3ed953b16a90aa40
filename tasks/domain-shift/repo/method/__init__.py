"""The method: yours to change."""
