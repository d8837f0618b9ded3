# A maze that gives a reward only at its goal. What is unset comes from a given file, or else is as in brackets.
defaults: [auto, _self_]
name: grid
id: Maze-v0
kwargs:
  size: null # An odd number of rows and of columns, walls included (9).
  layout: null # The seed of the walls (0).
  slip: null # The chance of a random move (0).
  screen: null # Whether the cells near the start also show random numbers (false).
