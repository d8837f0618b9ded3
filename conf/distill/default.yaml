# How a policy of readings teaches one that sees cameras or copes with faults (DAgger).
_target_: pipeline.training.dagger.DistillSettings
enabled: true # Whether irl does this, given task.cameras=true or randomize=. If not, it learns from images or faults itself.
episodes: null # That the teacher labels. Unset: 480, or 960 with faults.
rounds: 12 # The teacher drives the first two, and the student the rest.
noise: 0.2 # On the hand's motion while the teacher drives, where a full action is 1.
updates_per_step: null # Unset: 0.2 with cameras, and else 0.1.
batch_size: null # Unset: 64 with cameras, and else 256.
lr: 2e-3
hidden: 256
