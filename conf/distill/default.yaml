# How a policy of readings teaches one that sees cameras or copes with faults (DAgger).
_target_: pipeline.training.dagger.DistillSettings
enabled: true # Whether irl does this, given task.cameras=true or randomize=. If not, it learns from images or faults itself.
episodes: null # That the teacher labels. Unset: 600 with cameras, twice that with faults too, and 2000 with faults alone.
rounds: 12 # The teacher drives the first two, and the student the rest.
noise: 0.2 # On the hand's motion while the teacher drives, where a full action is 1.
updates_per_step: 0.25
batch_size: 64
lr: 1.5e-3
hidden: 256
