"""Import each algorithm from its own module. gCastle's list of them all needs PyTorch."""
