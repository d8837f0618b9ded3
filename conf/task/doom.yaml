# A ViZDoom scenario from four stacked frames. Needs the games extra.
defaults: [auto, _self_]
name: doom
id: VizdoomBasic-v1
