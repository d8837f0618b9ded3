"""Policy gradients, DQN, tables and planning."""
