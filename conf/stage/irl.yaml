_target_: pipeline.stages.irl.run
task: ${task}
demos: ${demos}
max_demos: ${max_demos}
policy: ${policy}
cloning: ${cloning}
learner: ${learner}
reward: ${reward}
training: ${training}
steps: ${steps}
episodes: ${episodes}
seed: ${seed}
device: ${device}
report: ${report}
demonstrator: ${demonstrator}
test_demonstrator: false # The report still gives it a brief test.
obs_keys: ${obs_keys}
