# launcher=slurm: one job array. Add what your site needs, as in launcher.partition=cpu launcher.account=lab.
defaults: [submitit_slurm, _self_]
name: pipeline
cpus_per_task: 2 # One for physics and one for learning.
mem_gb: 2
timeout_min: 30
