defaults:
  - _self_
  - cloning: default
  - training: default
  - distill: default
  - task: auto
  - demonstrator: operator
  - reward: progress
  - learner: ddpg
  - shaping: none
  - randomize: none
  - viewer: auto
  - report: default
  - csv: default
  - stage: all
  # Later entries change what earlier ones default to. These two exist only for some choices.
  - optional tuning/by_reward: ${reward}/${learner}
  - optional tuning/by_task: ${reward}/${task}/${learner}
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

demos: null # A demo file. Unset: the task's shipped file, or a new one for record and import.
policy: null # A policy.pt: what eval and view run, distill's teacher, or what record, bc and irl start from.
spec: null # An edited task_spec.yaml, which overrules what bc and irl would take from the demos.
source: null # What import reads: a file or a folder.
obs_keys: null # The observations to take from another tool's file, as in [qpos,images.top]. Unset: all that are safe.
to: null # What export writes: a .hdf5 file, a .onnx file, or else a folder. Unset: inside the run's folder.
format: null # Of the folder that export writes: minari or lerobot. Unset: minari.
join: [] # More demo files, which export appends to demos.
keep: kept # Which episodes export takes: kept, failed or all.
drop: [] # The numbers of episodes that export leaves out, counted from 0.
out: outputs/${run_name:} # The run's folder.
resume: null # The folder of a training run to continue, with the settings that it had.
checkpoint_seconds: 20 # Between a training run's checkpoints. A slow one makes the next wait longer.
seed: 0
episodes: null # How many to evaluate (200) or to record (20).
steps: null # The most environment steps. Unset: 60000 for irl, or more with several stages. irl stops sooner if nothing is left to gain. stage=rl has its own default.
max_demos: null # Train on the first N kept episodes only.
video: false # Whether eval writes MP4 files.
stress: false # Whether eval tests under each fault of randomize= alone, and under all. Those are randomize=real's, unless chosen.
device: cpu # cpu, cuda, or auto for cuda where torch finds it.
jobs: null # How many of a sweep's jobs run at once. Unset: one a core, as far as memory allows.

lerobot: # For export with format=lerobot.
  _target_: pipeline.data.formats.lerobot_writer.LeRobotSettings
  instruction: null # The task in words, for a language-conditioned policy. Unset: the task's goal.
  crf: 0 # The videos' compression. 0 keeps every pixel, and about 23 gives small files that any player shows.
  fps: null # Steps a second, for demos that do not say.

curiosity: # An intrinsic reward for prediction error (ICM), added to any reward.
  _target_: pipeline.rewards.curiosity.CuriositySettings
  weight: 0 # The bonus for each unit of normalised prediction error. 0 turns it off.
  hidden: 128
  features: 32 # How many the inverse model learns.
  inverse_lr: 5e-4 # Low, or features that keep changing would make every state look novel.
  forward_lr: 5e-3
  updates: 40 # In each round.
  batch_size: 256
  feature_penalty: 0 # As in cloning.

hydra:
  job:
    chdir: false
  # The run's folder is made only once its input has been checked.
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
