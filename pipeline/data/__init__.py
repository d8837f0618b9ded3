"""Episodes, replay and demonstration files. Nothing here imports torch or MuJoCo."""
