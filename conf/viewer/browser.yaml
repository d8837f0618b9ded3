# A page served on localhost, which needs no GL here and works through an SSH tunnel.
defaults: [auto, _self_]
kind: browser
