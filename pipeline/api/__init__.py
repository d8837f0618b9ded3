"""What `pipeline.train_irl` and the other Python calls do with their arguments."""
