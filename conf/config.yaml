defaults:
  - _self_
  - cloning: default
  - task: auto
  - demonstrator: operator
  - learner: ddpg
  - reward: progress
  - training: default
  - viewer: auto
  - report: default
  - stage: all # Last, so that a stage can change what the others default to.
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

demos: null # A demo file. Unset: the task's shipped file, or a new one for record and import.
policy: null # A policy.pt: what eval and view run, or what record, bc and irl start from.
source: null # What import reads: a file or a folder.
obs_keys: null # The observations to take from another tool's file, as in [qpos,images.top]. Unset: all that are safe.
to: null # What export writes: a .hdf5 file, a .onnx file, or else a Minari folder. Unset: inside the run's folder.
join: [] # More demo files, which export appends to demos.
keep: kept # Which episodes export takes: kept, failed or all.
drop: [] # The numbers of episodes that export leaves out, counted from 0.
out: outputs/${run_name:} # The run's folder.
seed: 0
episodes: null # How many to evaluate (200) or to record (20).
steps: 60000 # The budget of environment steps. stage=rl has its own default.
max_demos: null # Train on the first N kept episodes only.
video: false # Whether eval writes MP4 files.
device: cpu # cpu, cuda, or auto for cuda where torch finds it.
jobs: null # How many of a sweep's jobs run at once. Unset: one a core, as far as memory allows.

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
  help:
    app_name: pipeline
    template: |
      Teach a robot by showing it: demos -> cloning -> inverse RL -> evaluation.

        python -m pipeline                      clone, run IRL and compare, on the plate task
        python -m pipeline stage=irl task=pour  learn a reward and a policy; clones first
        python -m pipeline stage=bc             clone only
        python -m pipeline stage=rl reward.path=outputs/<run>/reward.pt    a new policy from a reward
        python -m pipeline stage=eval policy=outputs/<run>/policy.pt
        python -m pipeline stage=eval reward=frozen reward.path=outputs/<run>/reward.pt
        python -m pipeline stage=view policy=outputs/<run>/policy.pt
        python -m pipeline stage=record task=pour demonstrator=keyboard demos=demos/mine.hdf5
        python -m pipeline stage=inspect demos=demos/mine.hdf5
        python -m pipeline stage=replay demos=demos/mine.hdf5
        python -m pipeline stage=import source=theirs.npz task=gym task.id=Pendulum-v1
        python -m pipeline -m stage=irl task=plate,pour seed=0,1,2
        python -m pipeline -m stage=irl seed=0,1,2 launcher=ray     or launcher=slurm

      Choose one of each:

      $APP_CONFIG_GROUPS
      Common settings: demos, policy, source, out, seed, episodes, steps, max_demos, video, device, jobs.
      Add `--cfg job` to a command to see all of its settings.
