_target_: pipeline.stages.inspect_demos.run
task: ${task}
demos: ${demos}
obs_keys: ${obs_keys}
csv: ${csv}
