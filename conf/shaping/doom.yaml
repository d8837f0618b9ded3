# Stay healthy, spare ammunition and keep moving, from the game's own variables.
terms:
  health: {of: HEALTH, pays: change, weight: 0.002}
  ammunition: {of: SELECTED_WEAPON_AMMO, pays: change, weight: 0.01}
  movement: {of: [POSITION_X, POSITION_Y], pays: movement, weight: 2e-4}
