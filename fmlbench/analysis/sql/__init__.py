"""This package finds the named queries, defines them on a connection and runs them."""
