"""Running agents: one run in this process, or several side by side."""
