# A window on this machine's display.
defaults: [auto, _self_]
kind: native
