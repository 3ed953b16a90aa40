"""This package analyses a store with SQL, embeddings and syntax, and runs no candidate code."""
