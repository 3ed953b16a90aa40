"""Outside agents: one module each, whose `PROGRAM` says how to start it and read its output."""
