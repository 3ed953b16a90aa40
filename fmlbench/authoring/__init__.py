"""Making a task, checking it, and measuring its noise."""
