"""Running logged code again: to repeat its scores, or to measure it on fresh seeds."""
