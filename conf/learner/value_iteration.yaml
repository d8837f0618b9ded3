# For stage=plan.
_target_: pipeline.learners.classic.planning.Planner
rule: value_iteration
tolerance: 1e-10 # It stops once no value would change by more than this share of the largest.
