# A network of the state, trained to tell how far along a demo it lies, and to give the policy's 0.
_target_: pipeline.rewards.progress.ProgressSettings
hidden: 64
lr: 1e-3
batch_size: 64 # From the demos. A batch has as many arrivals, and twice as many negatives and blends.
updates: 50 # In each round.
feature_penalty: 6e-3 # As in cloning.
steepness: 3 # Labels are progress to this power. Higher pays less for stopping short.
