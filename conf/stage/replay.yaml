_target_: pipeline.stages.replay.run
task: ${task}
demos: ${demos}
viewer: ${viewer}
episodes: ${episodes}
