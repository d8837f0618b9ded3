# @package _global_
defaults: [/tuning/by_task/task/doom/dqn]
