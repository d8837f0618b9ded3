# The task that the given policy or demo file names, or else plate.
_target_: pipeline.data.task.TaskChoice
name: null
id: null
file: null # A scene's YAML file.
success: null # For a scene: module:function, which says from an observation whether the task is done.
variant: null # true: changed geometry and dynamics that no demo covers.
cameras: null # true: cameras stand in for all readings of the objects. For the arm's tasks and scenes.
renderer: null # What draws them: rays, which needs no OpenGL, or mujoco. Unset: rays.
image_size: null # Their height and width. Unset: [64,64].
faults: ${randomize}
horizon: null # Steps in an episode. Unset: the task's own, lengthened to fit slow demos.
processes: null # How many step the copies of a Gymnasium environment. Unset: several if it is slow.
kwargs: {} # For gymnasium.make, as in +task.kwargs.g=9.81
