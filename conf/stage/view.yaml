_target_: pipeline.stages.view.run
task: ${task}
policy: ${policy}
viewer: ${viewer}
episodes: ${episodes}
seed: ${seed}
