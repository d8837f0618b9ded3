"""Dishes and serve. benchmarks/demonstrators.py runs their scripts over many more episodes."""

from itertools import product

import mujoco
import numpy as np
import pytest
from test_tasks import LONG_TASKS, drive, repeat, started

from pipeline.common.errors import InputError
from pipeline.data.task import Task
from pipeline.envs.arm import quaternion
from pipeline.envs.locations import demos_to_read
from pipeline.envs.registry import entry_for
from pipeline.envs.rollout import play
from pipeline.envs.scripted import Scripted
from pipeline.envs.task import make
from pipeline.envs.tasks.dishes import layout
from pipeline.envs.tasks.dishes.script import load_dishes
from pipeline.envs.tasks.dishes.simulation import DishesSimulation
from pipeline.envs.tasks.plate.dimensions import GRASP_OFFSET, PLATE_THICKNESS, RACK_MAX_TURN
from pipeline.envs.tasks.plate.scene import UPRIGHT
from pipeline.envs.tasks.serve.script import serve
from pipeline.envs.tasks.serve.simulation import ServeSimulation

EXPERT = Scripted("expert", 0, 1, 0)
DISHES, SERVE = LONG_TASKS


def dishes(plates, variant=False):
    return Task("dishes", "Dishes-v0", variant, kwargs={"plates": plates})


def put_plate(simulation, plate, slot, offset=(0, 0, 0), held=False):
    """At an offset from a slot's seat, in the rack's frame."""
    seat, axes = simulation.site_pose(f"slot_{slot}")
    centre, rows = seat + axes @ np.array(offset), np.arange(len(seat))
    if held:
        simulation.pose_hand(rows, centre + np.array([0, 0, GRASP_OFFSET]), axes @ np.diag([1.0, -1, -1]))
        simulation.fingers[:] = PLATE_THICKNESS / 2
    simulation.plate_qpos[:, plate] = [[*centre[row], *quaternion(axes[row] @ UPRIGHT)] for row in rows]
    simulation.refresh()


@pytest.mark.parametrize(
    ("task", "episodes"),
    [
        (DISHES, 8),
        (dishes(1), 4),
        (dishes(5), 1),
        (dishes(2, variant=True), 2),
        (SERVE, 8),
        (Task("serve", "Serve-v0", variant=True), 2),
    ],
)
def test_the_expert_succeeds_with_time_to_spare(task, episodes):
    envs = make(task, episodes, threads=1)
    played = list(play(envs, EXPERT.policy(envs, stops=True), range(episodes)))
    assert all(episode.success for episode in played)
    if episodes > 4:  # Fewer say little about a median.
        assert 2 * np.median([episode.rewards.argmax() + 1 for episode in played]) <= envs.horizon
    assert not envs.simulation.batch.warning.any()


@pytest.mark.parametrize("task", [dishes(2), SERVE], ids=lambda task: task.name)
def test_each_near_miss_fails_as_it_says(task):
    envs = make(task, 1)
    for name, miss in entry_for(task).near_misses.items():
        (episode,) = play(envs, EXPERT.policy(envs, True, miss.script), [0])
        assert episode.outcome == miss.outcome, name


@pytest.mark.parametrize(
    ("height", "speed", "grip", "steps", "cracks"),
    [(0.05, 0, 1, 4, True), (0.005, 0, 1, 4, False), (0.06, 1, -1, 6, True), (0.06, 0.2, -1, 12, False)],
    ids=["5 cm drop", "5 mm drop", "ram", "careful seating"],
)
def test_plates_crack_as_in_the_plate_task(height, speed, grip, steps, cracks):
    simulation = started(DishesSimulation, 4)
    put_plate(simulation, 1, 1, (0, 0, height), held=True)
    repeat(simulation, steps, 0, 0, -speed, 0, 0, 0, grip)
    assert (simulation.observe()["cracked"] == [0, cracks, 0]).all()
    assert simulation.plate_pos[:, 1, 2] == pytest.approx(simulation.site_pose("slot_1")[0][:, 2], abs=0.005)


def test_a_placed_plate_is_cracked_by_the_next():
    simulation = started(DishesSimulation, 4)
    put_plate(simulation, 0, 0)
    put_plate(simulation, 1, 0, (0, 0, 0.22), held=True)
    assert simulation.measures()["plates_placed"].tolist() == [1] * 4
    repeat(simulation, 4, 0, 0, -1, 0, 0, 0, -1)
    assert (simulation.cracked == [1, 1, 0]).all()
    assert not simulation.measures()["plates_placed"].any()


def test_a_plate_moved_back_to_the_holder_no_longer_counts_and_is_fetched_again():
    simulation = started(DishesSimulation, 2)
    for plate in range(3):
        put_plate(simulation, plate, plate)
    assert set(simulation.outcomes()) == {"success"}
    simulation.return_to_holder(1, 1)
    assert simulation.placed().tolist() == [[True] * 3, [True, False, True]]
    assert simulation.outcomes().tolist() == ["success", "unfinished"]
    drive(simulation, 70, load_dishes)
    assert set(simulation.outcomes()) == {"success"}


@pytest.mark.parametrize("plates", [3, 5])
def test_holder_and_rack_never_touch_by_mujocos_own_measure(plates):
    simulation = started(DishesSimulation, 1, plates=plates, variant=True)
    model, data = simulation.model, simulation.batch.get_data(0)
    holder, rack = layout.centres(plates)
    holder[1] += layout.HOLDER_HALF_AREA[1]
    rack[1] -= layout.RACK_HALF_AREA[1] + 0.05
    geoms = [np.flatnonzero(model.geom_bodyid == model.body(name).id) for name in ("holder", "rack")]
    for turns in product((-layout.HOLDER_MAX_TURN, layout.HOLDER_MAX_TURN), (-RACK_MAX_TURN, RACK_MAX_TURN)):
        halves = (np.array(turns) - np.pi / 2) / 2
        data.mocap_quat[:, 0], data.mocap_quat[:, 3] = np.cos(halves), np.sin(halves)
        for shift in np.linspace(-0.2, 0.2, 9):
            data.mocap_pos[:, :2] = holder, np.add(rack, (shift, 0))
            mujoco.mj_kinematics(model, data)
            assert min(mujoco.mj_geomDistance(model, data, *pair, 1, None) for pair in product(*geoms)) > 0


def test_starts_and_variants_fill_the_stated_ranges():
    def spans(obs, key):
        return np.ptp(obs[key][:, :2], axis=0)

    simulations = started(DishesSimulation, 300), started(ServeSimulation, 300)
    plates, cups = (simulation.observe() for simulation in simulations)
    for obs in (plates, cups):
        assert np.ptp(obs["hand_position"], axis=0) == pytest.approx([0.15, 0.3, 0.08], rel=0.04)
        assert (obs["gripper_opening"] == 1).all()
    for obs, key, area in [
        (plates, "holder_position", [0.15, 0.1]),
        (plates, "rack_position", [0.2, 0.15]),
        (cups, "coaster_position", [0.15, 0.1]),
        (cups, "mug_position", [0.15, 0.4]),
    ]:
        assert spans(obs, key) == pytest.approx(area, rel=0.04)
    for key, degrees in [("holder_axes", 40), ("rack_axes", 60)]:
        assert np.degrees(np.ptp(np.arcsin(plates[key][:, 0]))) == pytest.approx(degrees, abs=2)
    heavy, full = started(DishesSimulation, 300, variant=True), started(ServeSimulation, 300, variant=True)
    assert heavy.model.body("plate_2").mass == pytest.approx(0.6)
    assert heavy.observe()["rack_position"][:, 2] == pytest.approx(0.05)
    assert spans(heavy.observe(), "rack_position") == pytest.approx([0.3, 0.25], rel=0.04)
    assert spans(full.observe(), "mug_position") == pytest.approx([0.25, 0.5], rel=0.04)
    assert (full.particles.shape[1], full.mug.depth) == (24, pytest.approx(0.115))


def test_the_cup_is_held_by_friction_and_can_be_knocked_over():
    simulation = started(ServeSimulation, 2)
    drive(simulation, 20, serve)
    start = simulation.observe()["hand_to_cup"]
    repeat(simulation, 50, 0, 0, 0, 0, 0, 0, -1)
    assert simulation.observe()["hand_to_cup"] == pytest.approx(start, abs=0.003)
    assert simulation.cup_pos[:, 2].min() > 0.05
    repeat(simulation, 8, 0, 0, 0, 0, 0, 0, 1)
    assert simulation.cup_pos[:, 2].max() < 0.04

    simulation = started(ServeSimulation, 2)
    beside_rim = simulation.cup_pos + np.array([0.11, 0, 0.085])
    simulation.pose_hand(np.arange(2), beside_rim, np.tile(simulation.start_rotation, (2, 1, 1)))
    repeat(simulation, 5, -0.8, 0, 0, 0, 0, 0, 1)
    repeat(simulation, 6, 0, 0, 1, 0, 0, 0, 1)
    assert set(simulation.outcomes()) == {"cup dropped"}


def test_particles_from_a_height_stay_above_the_mugs_floor():
    simulation = started(ServeSimulation, 4)
    heights = np.linspace(0.1, 0.4, simulation.particle_count)
    simulation.particles[:] += (simulation.mug_pos - simulation.cup_pos)[:, None] + np.outer(
        heights, (0, 0, 1)
    )
    repeat(simulation, 8, 0, 0, 0, 0, 0, 0, 1)
    assert (simulation.particles[..., 2] > simulation.mug_pos[:, 2:] + 0.005).all()


def test_the_number_of_plates_is_a_setting(default_settings):
    def chosen(*settings, stored=None):
        return default_settings("task", "task=dishes", *settings).resolve(stored)

    assert chosen() == chosen("task.plates=3") == chosen("task.plates=3", stored=dishes(5)) == DISHES
    assert chosen("task.plates=5") == chosen(stored=dishes(5)) == dishes(5)
    with pytest.raises(InputError, match="plates=6"):
        chosen("task.plates=6")
    with pytest.raises(InputError, match="from 1 to 5"):
        make(dishes(0), 1)
    with pytest.raises(InputError, match="no demos are shipped for Dishes-v0 with"):
        demos_to_read(None, dishes(5))
