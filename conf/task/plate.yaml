# Stand a plate in a dish rack.
defaults: [auto, _self_]
name: plate
id: PlatePlace-v0
