# A learner of your own. docs/extending.md shows how to write one.
_target_: pipeline.learners.base.CustomLearner
factory: null # Its module:Class.
kwargs: {} # Further arguments, as in +learner.kwargs.lr=1e-3
