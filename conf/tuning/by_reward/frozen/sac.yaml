# @package _global_
defaults: [/tuning/by_reward/frozen/ddpg]
