# The task that the given policy names, or else plate.
_target_: pipeline.data.task.TaskChoice
name: null
id: null
variant: null # true: changed geometry and dynamics that no demo covers.
horizon: null # Steps in an episode. Unset: the task's own, lengthened to fit slow demos.
kwargs: {} # For gymnasium.make, as in +task.kwargs.g=9.81
