# A script that works as a person at a controller would: drifting errors, its own pace, pauses.
_target_: pipeline.envs.scripted.Scripted
name: operator
drift: 0.3
slowest_pace: 0.6
pause_chance: 0.03
