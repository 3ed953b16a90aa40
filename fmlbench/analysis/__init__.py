"""Named queries, embeddings and statistics. Reads the store, and nothing else."""
