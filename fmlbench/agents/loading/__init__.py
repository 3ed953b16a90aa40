"""Finding an agent, loading its code, and telling which agent it is."""
