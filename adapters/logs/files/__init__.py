"""Readers that the formats use. They lie in a package, since each module beside it is a format."""
