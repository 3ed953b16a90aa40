"""The gateway: an outside program's only way to its model, and to any host that is allowed."""
