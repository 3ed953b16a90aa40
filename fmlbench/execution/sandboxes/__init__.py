"""The sandboxes."""
