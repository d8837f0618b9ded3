"""Who shows the task. Each demonstrator is an ordinary policy."""
