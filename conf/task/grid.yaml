# A maze that pays only at its goal.
defaults: [auto, _self_]
name: grid
id: Maze-v0
kwargs:
  size: 9 # An odd number of rows and of columns, walls included.
  layout: 0 # The seed of the walls.
  slip: 0 # The chance of a random move.
  screen: false # Whether the cells near the start also show random numbers.
