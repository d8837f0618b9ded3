"""`-m`: many runs from one command, each in a process of its own, and one summary of them."""
