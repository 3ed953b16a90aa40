"""Outside agents: one module each, with a `search(lab)` function."""
