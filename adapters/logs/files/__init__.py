"""Holds what the formats share. It is a package, since each module beside it is a format."""
