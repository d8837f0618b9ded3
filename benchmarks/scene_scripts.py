"""What a person means to do in each example scene, as feedback rules that the key presser carries out.

From a batch of observations, each gives hand displacements with the gripper, and the rows that are over.
"""

from functools import partial

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.actions import MAX_SHIFT, MAX_TURN, limit
from pipeline.envs.registry import Script, misled

_GAIN = 0.5  # More, and a person who sees the scene late swings to and fro.


def _wish(obs: Obs, shift: Array, yaw: Array | float, opened: Array | bool, size: float = 1.0) -> Array:
    turn = np.cross(obs["hand_axes"][:, 3:], (0, 0, -1))
    turn[:, 2] = yaw
    grip = np.where(np.broadcast_to(opened, len(shift)), 1, -1)
    return np.c_[limit(_GAIN * shift / (MAX_SHIFT * size), 1), limit(_GAIN * turn / MAX_TURN, 1), grip]


def _flat(vectors: Array) -> Array:
    return np.linalg.norm(vectors[:, :2], axis=1)


def cube_in_bowl(obs: Obs) -> tuple[Array, Array]:
    to_cube, to_bowl, opening = obs["hand_to_cube"], obs["cube_to_bowl"], obs["gripper_opening"][:, 0]
    height, yaw = obs["hand_position"][:, 2], obs["hand_turn_to_cube"][:, 2]
    over_bowl = _flat(to_bowl) < 0.018
    around = (_flat(to_cube) < 0.012) & (np.abs(to_cube[:, 2]) < 0.007)
    held = (np.linalg.norm(to_cube, axis=1) < 0.02) & (opening < 0.5)
    placed = (_flat(to_bowl) < 0.03) & (obs["cube_position"][:, 2] < 0.028)

    shift = to_cube + np.array([0.001, 0, 0.002])
    lined_up = (_flat(to_cube) < np.where(height < 0.04, 0.009, 0.005)) & (np.abs(yaw) < 0.15)
    shift[~lined_up, 2] = 0.06 - height[~lined_up]
    carry = np.c_[
        to_bowl[:, :2] * (over_bowl | (height > 0.055))[:, None], np.where(over_bowl, 0.02, 0.07) - height
    ]
    shift[held] = carry[held]
    shift[placed] = np.c_[np.zeros((len(shift), 2)), (0.075 - height) * (opening > 0.6)][placed]
    opened = placed | ~(held | around)
    return _wish(obs, shift, yaw * ~(held | placed), opened, 0.5), placed & (height > 0.062)


def peg_in_hole(obs: Obs, least_shift: float = 0.0055) -> tuple[Array, Array]:
    to_hole = obs["peg_to_hole"].copy()
    height, aside = -to_hole[:, 2], _flat(to_hole)
    inside = (height < 0.037) & (aside < 0.004)
    shift = to_hole.copy()
    # A miss too small to be worth a key press elsewhere gets a tap here.
    missed = (np.abs(shift[:, :2]) > 0.0005) & (aside > 0.0009)[:, None] & ~inside[:, None]
    shift[:, :2] = np.sign(shift[:, :2]) * np.maximum(np.abs(shift[:, :2]), least_shift) * missed
    hovering = 0.047 + 0.5 * np.minimum(aside, 0.06) - height
    shift[:, 2] = np.where(inside | (aside <= 0.0009), -height, hovering)
    return _wish(obs, shift, 0, False), (height < 0.0035) & (aside < 0.004)


def drawer(obs: Obs) -> tuple[Array, Array]:
    to_knob, opening, pulled = obs["hand_to_drawer"], obs["gripper_opening"][:, 0], obs["slide_joint"][:, 0]
    yaw, outwards = obs["hand_turn_to_cabinet"][:, 2], np.cross(obs["cabinet_axes"][:, :3], (0, 0, 1))
    around = (_flat(to_knob) < 0.015) & (to_knob[:, 2] > -0.004)
    held = (np.linalg.norm(to_knob, axis=1) < 0.035) & (opening < 0.3)
    shift = to_knob - np.array([0, 0, 0.012])
    lined_up = (_flat(to_knob) < np.where(to_knob[:, 2] > -0.04, 0.015, 0.008)) & (np.abs(yaw) < 0.15)
    shift[~lined_up, 2] += 0.08
    shift[held] = ((0.15 - pulled)[:, None] * outwards)[held]
    return _wish(obs, shift, yaw * ~held, ~(held | around)), pulled > 0.135


SCRIPTS = {"cube_in_bowl": cube_in_bowl, "peg_in_hole": peg_in_hole, "drawer": drawer}


def _moved(script: Script, key: str, offset: tuple[float, float, float]) -> Script:
    return misled(script, lambda obs: {key: obs[key] + np.array(offset)})


def _holding_on(obs: Obs) -> tuple[Array, Array]:
    """Lowers the cube into the bowl, and never lets go."""
    return cube_in_bowl(obs | {"cube_position": obs["cube_position"] + np.array([0, 0, 0.1])})


def _pulled(extra: float) -> Script:
    return misled(drawer, lambda obs: {"slide_joint": obs["slide_joint"] + extra})


def _never_gripping(obs: Obs) -> tuple[Array, Array]:
    actions, over = drawer(obs | {"gripper_opening": 1.0 * (obs["hand_to_drawer"][:, 2:] < -0.004)})
    actions[:, 6] = 1
    return actions, over


_steady_peg = partial(peg_in_hole, least_shift=0)  # Taps are for keys.
CLEAN = SCRIPTS | {"peg_in_hole": _steady_peg}
"""To be carried out directly."""
NEAR_MISSES = {
    "cube_in_bowl": {
        "put beside the bowl": _moved(cube_in_bowl, "cube_to_bowl", (0, -0.075, 0)),
        "never let go": _holding_on,
    },
    "peg_in_hole": {
        "stood on the rim": _moved(_steady_peg, "peg_to_hole", (0.006, 0, 0.04)),
        "half way in": _moved(_steady_peg, "peg_to_hole", (0, 0, 0.02)),
    },
    "drawer": {"half open": _pulled(0.08), "pulled without a grip": _never_gripping},
}
