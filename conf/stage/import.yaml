_target_: pipeline.stages.import_demos.run
task: ${task}
source: ${source}
demos: ${demos}
obs_keys: ${obs_keys}
csv: ${csv}
