"""The tasks that in-context-learning researchers use, and their optimal baseline."""
