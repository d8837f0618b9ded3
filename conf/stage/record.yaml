_target_: pipeline.stages.record.run
task: ${task}
demonstrator: ${demonstrator}
demos: ${demos}
episodes: ${episodes}
seed: ${seed}
policy: ${policy}
viewer: ${viewer}
