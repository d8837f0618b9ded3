# Take plates from a holder, and stand each in its own slot of a dish rack.
defaults: [auto, _self_]
_target_: pipeline.envs.tasks.dishes.DishesChoice
name: dishes
id: Dishes-v0
plates: null # From 1 to 5. Unset: as in a given file, or else 3.
