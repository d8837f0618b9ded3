# Plain DDPG is critics=1 target_noise=0 actor_delay=1. TD3 is pessimism=1.
_target_: pipeline.learners.ddpg.DdpgSettings
hidden: 128 # Width of each critic's hidden layers.
depth: 2 # These three are as in cloning/default.yaml.
activation: relu
network: null
critics: 2
pessimism: 0 # The target takes the critics' mean at 0, and their minimum at 1.
target_noise: 0.1 # Smooths the target's action.
actor_delay: 2 # Critic updates for each update of the actor and the targets.
target_rate: 0.04
critic_lr: 1e-3
actor_lr: 2e-4
warmup_updates: 300 # The actor waits for this many critic updates.
cloning_weight: 0.2 # Pull towards the starting policy's actions, against a value scaled to 1.
anchor_rate: 3e-4 # How fast the policy that is pulled towards follows the actor.
saturation_penalty: 0 # Keeps actions off their bounds, where the actor has no gradient to learn from.
feature_penalty: ${if_set:${cloning.feature_penalty},1e-3,0} # As in cloning, and off if that is.
averaging_rate: 0.01 # The saved policy is this running average of the actor.
