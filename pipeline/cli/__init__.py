"""The command line: Hydra, one-line errors, resume= and sweeps."""
