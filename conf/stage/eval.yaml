_target_: pipeline.stages.evaluate.run
task: ${task}
policy: ${policy}
episodes: ${episodes}
seed: ${seed}
video: ${video}
report: ${report}
