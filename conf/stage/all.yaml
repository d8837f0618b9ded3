# stage=irl, and a full test of the demonstrator beside it.
defaults: [irl, _self_]
test_demonstrator: true
