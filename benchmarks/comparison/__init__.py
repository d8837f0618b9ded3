"""The parts of peers.py. docs/peers.md describes the method."""
