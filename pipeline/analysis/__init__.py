"""What the demos say about the task. NumPy only: no files, and no printing."""
