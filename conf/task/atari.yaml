# An Atari game from four stacked frames. Needs the games extra.
defaults: [auto, _self_]
name: atari
id: ALE/Pong-v5
