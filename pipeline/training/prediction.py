"""Without a simulator: how closely a policy predicts the actions of recorded episodes."""

from collections.abc import Sequence

import numpy as np

from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces
from pipeline.nets.frozen import FrozenPolicy
from pipeline.nets.models import PolicyNet

_HELD_OUT_SHARE = 0.1


def split_off_held_out(episodes: Sequence[Episode], seed: int) -> tuple[list[Episode], list[Episode]]:
    """The episodes to learn from, and about a tenth to test on. A lone one is learned from."""
    count = min(max(round(_HELD_OUT_SHARE * len(episodes)), 1), len(episodes) - 1)
    held_out = set(np.random.default_rng(seed).permutation(len(episodes))[:count].tolist())
    return (
        [episode for number, episode in enumerate(episodes) if number not in held_out],
        [episode for number, episode in enumerate(episodes) if number in held_out],
    )


def prediction_errors(net: PolicyNet, spaces: Spaces, episodes: Sequence[Episode]) -> dict[str, float]:
    """Root mean squares in the actions' own units, or the shares of wrong choices.

    The baseline is the best constant action. Of a correction, only the person's steps count.
    """
    policy = FrozenPolicy(net, spaces)
    actions = np.concatenate([episode.actions for episode in episodes]).astype(float)
    guesses = np.concatenate([policy.along(episode.obs)[: len(episode)] for episode in episodes])
    taught = np.concatenate([np.ones(len(e), bool) if e.driven is None else e.driven for e in episodes])
    if taught.any():
        actions, guesses = actions[taught], guesses[taught]
    if spaces.choices:
        error, baseline = np.mean(guesses != actions), 1 - spaces.to_unit(actions).mean(0).max()
    else:
        error, baseline = np.sqrt(np.square(guesses - actions).mean()), np.sqrt(actions.var(0).mean())
    return {"episodes": len(episodes), "held_out_error": float(error), "baseline_error": float(baseline)}
