_target_: pipeline.stages.view.run
task: ${task}
policy: ${policy}
network: ${cloning.network}
viewer: ${viewer}
episodes: ${episodes}
seed: ${seed}
