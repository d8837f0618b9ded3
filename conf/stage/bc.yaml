_target_: pipeline.stages.bc.run
task: ${task}
demos: ${demos}
max_demos: ${max_demos}
cloning: ${cloning}
episodes: ${episodes}
seed: ${seed}
device: ${device}
