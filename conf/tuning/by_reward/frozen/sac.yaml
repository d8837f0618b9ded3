# @package _global_
defaults: [/tuning/by_reward/frozen/ddpg, _self_]

learner:
  target_entropy: -1.5
