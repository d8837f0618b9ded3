"""The scripted expert: a feedback rule on the policy's own observations, with no memory."""

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.actions import MAX_SHIFT, MAX_TURN, limit
from pipeline.envs.tasks.dishes.layout import HOLDER_PITCH, row
from pipeline.envs.tasks.plate.dimensions import PLATE_RADIUS
from pipeline.envs.tasks.steering import FIRM_GAIN, FULL_OPENING, GAIN, GENTLY, UP, action, approach

_GRASP = 0.064  # m, from a plate's centre to the fingertips.
_LIFT_OFF = 0.018  # m. Rising as the fingers close or open keeps them from pressing the plate down.
_HAND_CLEAR = PLATE_RADIUS + 0.03  # Above a plate's centre, the fingertips pass over it.
_PLATE_CLEAR = 2 * PLATE_RADIUS + 0.015  # And so does the centre of another plate.


def load_dishes(obs: Obs) -> tuple[Array, Array]:
    """Put the plate in the hand into its slot. With none in hand, fetch the first that is not in its slot."""
    numbers, rows = range(obs["cracked"].shape[1]), np.arange(len(obs["cracked"]))
    to_plates = np.stack([obs[f"hand_to_plate_{number}"] for number in numbers], 1)
    to_slots = np.stack([obs[f"hand_to_slot_{number}"] for number in numbers], 1) - to_plates
    normals = np.stack([obs[f"plate_{number}_axes"][:, 3:] for number in numbers], 1)
    opening = FULL_OPENING * obs["gripper_opening"][:, 0]

    from_grasps = to_plates + _GRASP * (UP - normals[..., 2:] * normals)
    between_fingers = (np.abs((to_plates * normals).sum(2)) < 0.02) & (
        np.linalg.norm(to_plates, axis=2) < PLATE_RADIUS + 0.005
    )
    held = between_fingers & (opening < 0.018)[:, None]
    placed = (np.linalg.norm(to_slots, axis=2) < 0.02) & (to_slots[..., 2] > -0.012)
    plate = rows, np.where(held.any(1), held.argmax(1), placed.argmin(1))

    nearest = to_plates[rows, np.linalg.norm(to_plates, axis=2).argmin(1)]
    done = placed.all(1)
    fetching = _fetch(obs, from_grasps[plate], normals[plate], opening, nearest)
    fetching[done] = 0, 0, 0, 0, 0, 0, 1
    fetching[done, :3] = approach(GAIN * (nearest + 0.18 * UP))[done]
    carrying = _carry(obs, to_plates[plate], to_slots[plate], normals[plate], plate[1])
    actions = np.where(held.any(1, keepdims=True), carrying, fetching)
    return actions, (done & (nearest[:, 2] < -0.16)) | obs["cracked"].any(1)


def _fetch(obs: Obs, to_grasp: Array, normal: Array, opening: Array, nearest: Array) -> Array:
    """Pass over the plates, come down around the rim of one, and close the fingers."""
    sliding, pointing = obs["hand_axes"][:, :3], obs["hand_axes"][:, 3:]
    normal = _facing(normal * (1, 1, 0), sliding)
    twist = np.cross(sliding, normal) * UP
    turn = limit(GAIN * (twist + np.cross(pointing, -UP)), GENTLY * MAX_TURN)

    across = np.abs((to_grasp * normal).sum(1))
    distance = np.linalg.norm(to_grasp[:, :2], axis=1)
    misfit = across + 0.25 * distance + 0.05 * np.abs(twist[:, 2])
    around = (to_grasp[:, 2] > -0.04) & (across < 0.022) & (distance < 0.04)
    lowering = around | (misfit < 0.016)
    # Over the highest plate while far away, and then over its own.
    hover = np.where(distance < 0.08, to_grasp[:, 2] - _GRASP, nearest[:, 2]) + _HAND_CLEAR
    shift = FIRM_GAIN * to_grasp
    shift[:, 2] = GAIN * np.where(lowering, to_grasp[:, 2], hover + 0.3 * np.minimum(misfit, 0.05))
    blocked = ~lowering & (hover > 0.015)
    shift[blocked, :2], turn[blocked, 2] = FIRM_GAIN * nearest[blocked, :2], 0
    near = np.where(
        opening < 0.04, 0.02, 0.01
    )  # Once the fingers are on their way, it takes more to stop them.
    closing = (
        around
        & (np.abs(to_grasp[:, 2]) < near)
        & (distance < 0.01 + near)
        & (across < np.where(opening < 0.06, 0.02, 0.008))
    )
    shift[closing & (opening < 0.06), 2] += _LIFT_OFF
    return action(shift, turn, closing)


def _carry(obs: Obs, to_plate: Array, to_slot: Array, normal: Array, number: Array) -> Array:
    """Lift the plate out of the holder, bring it over its slot, lower it and let go."""
    rack, holder = _frame(obs["rack_axes"]), _frame(obs["holder_axes"])
    along, across, height = -np.einsum("nij,nj->in", rack, to_slot)
    out, aside, risen = np.einsum("nij,nj->in", holder, to_plate - obs["hand_to_holder"] - PLATE_RADIUS * UP)
    aside -= row(obs["cracked"].shape[1], HOLDER_PITCH)[number]
    # Next to the plates in the holder, it can only move along its own face.
    leaving = (np.hypot(risen, out) < 2 * PLATE_RADIUS - 0.02) & (np.hypot(along, across) > 0.1)

    wanted = np.where(leaving[:, None], holder[:, 1], rack[:, 1])
    askew = np.cross(_facing(normal, wanted), wanted)
    lean = (np.cross(obs["hand_axes"][:, 3:], -UP) * wanted).sum(1, keepdims=True)
    turn = limit(FIRM_GAIN * (askew + lean * wanted), GENTLY * MAX_TURN)

    misfit = np.abs(across) + 0.05 * np.linalg.norm(askew, axis=1)
    between_pegs = (height < 0.072) & (np.abs(across) < 0.018) & (np.abs(along) < 0.04)
    lowering = between_pegs | (misfit + 0.15 * np.abs(along) < 0.01)
    # In line with its slot, a plate slides in between its neighbours. Otherwise it must pass over them.
    hover = np.interp(misfit, (0.005, 0.02, 0.045), (0.1, 0.11, _PLATE_CLEAR))
    too_low = height < hover - 0.035
    goal = np.where(too_low & ~lowering, np.clip(along, -0.17, 0.17), 0)[:, None] * rack[:, 0]
    shift = FIRM_GAIN * (to_slot + goal)
    shift[:, 2] = GAIN * (np.where(lowering, 0.011, hover) - height)
    shift[lowering & ~between_pegs, 2] = -0.012  # Slowly past the tips of the pegs.
    shift[(height < 0.072) & (np.abs(along) < 0.1) & ~lowering, :2] = 0  # Back out of a wrong slot.

    outwards = np.sign((to_slot * holder[:, 0]).sum(1)) * np.clip(risen - 0.02, 0, MAX_SHIFT)
    rising = outwards[:, None] * holder[:, 0] - FIRM_GAIN * aside[:, None] * holder[:, 1] + MAX_SHIFT * UP
    shift = np.where(leaving[:, None], rising, shift) - np.cross(turn, to_plate)
    letting_go = between_pegs & (height < 0.019)
    shift[letting_go, 2] = _LIFT_OFF
    return action(shift, turn, ~letting_go)


def _frame(axes: Array) -> Array:
    """The directions along a rack's slots, across them, and up."""
    return np.stack([axes[:, :3], np.cross(axes[:, 3:], axes[:, :3]), axes[:, 3:]], 1)


def _facing(normal: Array, direction: Array) -> Array:
    """Either face of a plate will do."""
    facing: Array = np.where((normal * direction).sum(1, keepdims=True) < 0, -normal, normal)
    return facing
