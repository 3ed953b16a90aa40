"""One page of findings, drawn from the named queries."""
