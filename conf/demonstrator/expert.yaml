# A clean script, which shows that the task can be solved.
_target_: pipeline.envs.scripted.Scripted
name: expert
drift: 0
slowest_pace: 1
pause_chance: 0
