"""The physics of plate and pour, and what holds for all four tasks at the table."""

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from pipeline.data.task import Task
from pipeline.envs.actions import CONTROL_PERIOD, MAX_SHIFT
from pipeline.envs.robots import panda
from pipeline.envs.robots.robot import PREFIX
from pipeline.envs.rollout import Policy, play
from pipeline.envs.task import make
from pipeline.envs.tasks.dishes.simulation import DishesSimulation
from pipeline.envs.tasks.plate import dimensions as plate
from pipeline.envs.tasks.plate.script import place_plate
from pipeline.envs.tasks.plate.simulation import PlateSimulation
from pipeline.envs.tasks.pour.script import pour
from pipeline.envs.tasks.pour.simulation import PourSimulation
from pipeline.envs.tasks.serve.simulation import ServeSimulation

TASKS = [Task("plate", "PlatePlace-v0"), Task("pour", "Pour-v0")]
LONG_TASKS = [Task("dishes", "Dishes-v0"), Task("serve", "Serve-v0")]
each_task = pytest.mark.parametrize("task", TASKS + LONG_TASKS, ids=lambda task: task.name)
each_simulation = pytest.mark.parametrize(
    "kind", [PlateSimulation, PourSimulation, DishesSimulation, ServeSimulation]
)


class Flail(Policy):
    def __init__(self, size, amplitude):
        self.size, self.amplitude, self.rng = size, amplitude, np.random.default_rng(0)

    def act(self, obs):
        return self.amplitude * self.rng.uniform(-1, 1, (len(obs["hand_position"]), self.size))


def started(kind, count=8, **options):
    simulation = kind(count, **options)
    simulation.reset(np.arange(count), [np.random.default_rng(seed) for seed in range(count)])
    return simulation


def drive(simulation, steps, aim, **offsets):
    """Follow the expert's aim, which is misled by offsets on its observations."""
    for _ in range(steps):
        obs = simulation.observe()
        simulation.step(aim(obs | {key: obs[key] + offset for key, offset in offsets.items()})[0])


def repeat(simulation, steps, *action):
    for _ in range(steps):
        simulation.step(np.tile(action, (len(simulation.qpos), 1)))


def hold_plate_over_slot(simulation, height, slot=0):
    rows = np.arange(len(simulation.qpos))
    centre = simulation.seat_pos + slot * plate.SLOT_PITCH * simulation.seat_rot[..., 1] + [0, 0, height]
    simulation.pose_hand(
        rows, centre + np.array([0, 0, plate.GRASP_OFFSET]), simulation.seat_rot @ simulation.start_rotation
    )
    for row in rows:
        simulation.put_plate_in_hand(row)
    simulation.refresh()


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
@pytest.mark.parametrize(("variant", "episodes"), [(False, 40), (True, 20)])
def test_expert_succeeds_with_half_the_time_to_spare(task, variant, episodes, default_settings):
    envs = make(Task(task.name, task.id, variant), 10)
    expert = default_settings("demonstrator", "demonstrator=expert").policy(envs, stops=False)
    played = list(play(envs, expert, range(episodes)))
    assert all(episode.success for episode in played)
    assert {len(episode) for episode in played} == {envs.horizon}
    assert 2 * np.median([episode.rewards.argmax() + 1 for episode in played]) <= envs.horizon
    assert not envs.simulation.batch.warning.any()


@each_task
@pytest.mark.parametrize("amplitude", [0, 1], ids=["nothing", "random"])
def test_doing_nothing_or_acting_at_random_fails(task, amplitude):
    count = 2 if task in LONG_TASKS else 20
    envs = make(task, count)
    played = list(play(envs, Flail(envs.record.spaces.action_size, amplitude), range(count)))
    assert not any(episode.rewards.any() for episode in played)
    assert amplitude or {episode.outcome for episode in played} == {"unfinished"}


def test_a_5_cm_drop_cracks_the_plate_and_a_5_mm_drop_does_not():
    for height, outcome in [(0.05, "cracked"), (0.005, "success")]:
        simulation = started(PlateSimulation)
        hold_plate_over_slot(simulation, height)
        repeat(simulation, 5, 0, 0, 0, 0, 0, 0, 1)
        repeat(simulation, 8, 0, 0, 0.5, 0, 0, 0, 1)
        assert set(simulation.outcomes()) == {outcome}


@pytest.mark.parametrize("height", [0.05, 0.06, 0.07])
def test_a_full_speed_ram_cracks_the_plate_and_careful_seating_does_not(height):
    for speed, steps, cracks in [(1, 6, True), (0.2, int(np.ceil(height / (0.2 * MAX_SHIFT))), False)]:
        simulation = started(PlateSimulation)
        hold_plate_over_slot(simulation, height)
        repeat(simulation, steps, 0, 0, -speed, 0, 0, 0, -1)
        assert (simulation.observe()["cracked"] == cracks).all()
    assert (simulation.observe()["plate_to_slot"][:, 2] > -0.002).all()  # It did reach the seat.


def test_friction_holds_the_plate_until_the_fingers_open():
    simulation = started(PlateSimulation)
    start = simulation.plate_pos.copy()
    repeat(simulation, 300, 0, 0, 0, 0, 0, 0, -1)
    assert np.abs(simulation.plate_pos - start).max() < 0.003
    simulation.batch.mocap_pos[:, 0, 1] = 0.6
    repeat(simulation, 15, 0, 0, 0, 0, 0, 0, 1)
    assert set(simulation.outcomes()) == {"dropped"}
    assert simulation.cracked.all()


def test_near_misses_are_not_successes():
    simulation = started(PlateSimulation)
    hold_plate_over_slot(simulation, 0.002)
    repeat(simulation, 5, 0, 0, 0, 0, 0, 0, -1)
    assert set(simulation.outcomes()) == {"unfinished"}  # Not released.
    repeat(simulation, 5, 0, 0, 0, 0, 0, 0, 1)
    assert set(simulation.outcomes()) == {"unfinished"}  # The hand is still around it.
    for slot in (-1, 1):
        hold_plate_over_slot(simulation, 0.002, slot)
        repeat(simulation, 5, 0, 0, 0, 0, 0, 0, 1)
        repeat(simulation, 8, 0, 0, 0.5, 0, 0, 0, 1)
        assert set(simulation.outcomes()) == {"wrong slot"}


def test_success_keeps_the_hand_2_cm_away_by_mujocos_own_measure():
    simulation = started(PlateSimulation)
    model = simulation.model
    hand = [model.body(PREFIX + name).id for name in (panda.HAND_BODY, *panda.FINGER_BODIES)]
    solids = np.flatnonzero(np.isin(model.geom_bodyid, hand) & (model.geom_conaffinity > 0))
    distances = []
    for _ in range(30):
        drive(simulation, 1, place_plate)
        for row in np.flatnonzero(simulation.outcomes() == "success"):
            data = simulation.batch.get_data(row)
            mujoco.mj_forward(model, data)
            distances += [
                mujoco.mj_geomDistance(model, data, geom, model.geom("plate").id, 1, None) for geom in solids
            ]
    assert 0.02 <= min(distances) < 0.05


def test_a_cup_tipped_beside_the_mug_spills():
    simulation = started(PourSimulation)
    drive(simulation, 50, pour, hand_to_mug=np.array([0.12, 0, 0]))
    assert set(simulation.outcomes()) == {"spilled"}
    assert simulation.measures()["share_in_mug"].max() < 0.2


def test_a_cup_left_tipped_is_unfinished():
    simulation = started(PourSimulation)
    drive(simulation, 50, pour, fill_levels=np.array([1, 0]))
    assert simulation.measures()["share_in_mug"].min() >= 0.9
    assert set(simulation.outcomes()) == {"unfinished"}


def test_the_cup_can_knock_the_mug_over():
    simulation = started(PourSimulation)
    beside_rim = simulation.mug_pos + np.array([0.13, 0, 0.115])
    simulation.pose_hand(np.arange(8), beside_rim, np.tile(simulation.start_rotation, (8, 1, 1)))
    repeat(simulation, 9, -0.8, 0, 0, 0, 0, 0)
    repeat(simulation, 5, 0, 0, 0, 0, 0, 0)
    assert set(simulation.outcomes()) == {"mug knocked over"}


@each_simulation
def test_the_table_stops_the_hand_within_the_torque_limits(kind):
    simulation = started(kind)
    torques = simulation.batch.bind("qfrc_actuator")
    for _ in range(30):
        repeat(simulation, 1, *[0, 0, -1, 0, 0, 0, 1][: len(simulation.action_low)])
        simulation.batch.forward()
        assert (np.abs(torques[:, :7]) <= np.array([87] * 4 + [12] * 3)).all()
    assert simulation.hand_pos[:, 2].min() > 0


@each_simulation
def test_a_full_action_moves_the_hand_at_a_quarter_metre_a_second(kind):
    for axis, sign in [(0, -1), (1, 1), (2, 1)]:
        simulation = started(kind)
        start = simulation.hand_pos.copy()
        repeat(simulation, 3, *sign * np.eye(len(simulation.action_low))[axis])
        speed = sign * (simulation.hand_pos - start)[:, axis] / (3 * CONTROL_PERIOD)
        assert speed.min() >= 0.25


def test_starts_fill_the_stated_ranges():
    plates, cups = started(PlateSimulation, 500), started(PourSimulation, 500)
    for simulation in (plates, cups):
        assert np.ptp(simulation.hand_pos, axis=0) == pytest.approx([0.15, 0.3, 0.08], rel=0.03)
        cosines = (np.einsum("nij,ij->n", simulation.hand_rot, simulation.start_rotation) - 1) / 2
        assert np.degrees(np.arccos(cosines.min())) == pytest.approx(15, abs=0.3)
        assert (
            (simulation.qpos[:, :7] > panda.JOINT_LOW) & (simulation.qpos[:, :7] < panda.JOINT_HIGH)
        ).all()
    assert np.ptp(plates.seat_pos[:, :2], axis=0) == pytest.approx([0.2, 0.4], rel=0.03)
    assert np.degrees(np.ptp(np.arcsin(plates.seat_rot[:, 1, 0]))) == pytest.approx(60, abs=1)
    assert np.ptp(cups.mug_pos[:, :2], axis=0) == pytest.approx([0.15, 0.4], rel=0.03)


def test_variants_change_what_is_promised():
    plain, variant = started(PlateSimulation, 300), started(PlateSimulation, 300, variant=True)
    assert variant.model.body("plate").mass == pytest.approx(2 * plain.model.body("plate").mass)
    assert variant.seat_pos[:, 2] == pytest.approx(plain.seat_pos[:, 2] + 0.05)
    assert np.ptp(variant.seat_pos[:, :2], axis=0) == pytest.approx([0.3, 0.5], rel=0.03)
    plain, variant = started(PourSimulation), started(PourSimulation, variant=True)
    assert variant.particles.shape[1] == 1.5 * plain.particles.shape[1]
    assert variant.mug.depth == pytest.approx(plain.mug.depth + 0.03)


@each_task
def test_gymnasiums_checker_passes(task):
    env = gymnasium.make(task.id)
    check_env(env.unwrapped, skip_render_check=True)
    assert env.reset(seed=0)[1]["is_success"] is False


@each_task
def test_a_seed_gives_the_same_episode_alone_and_in_a_vector(task):
    single, vector = gymnasium.make(task.id), gymnasium.make_vec(task.id, 3, threads=2)
    single.reset(seed=6)
    vector.reset(seed=5)
    for action in np.random.default_rng(0).uniform(-1, 1, (20, 3, *single.action_space.shape)):
        alone, together = single.step(action[1])[0], vector.step(action)[0]
    assert all(np.array_equal(alone[key], together[key][1]) for key in alone)
    assert not np.array_equal(*together["hand_position"][:2])


def test_the_vector_environment_resets_on_the_step_after_the_last():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        gymnasium.make_vec("PlatePlace-v0", 2, max_episode_steps=3)
    )
    envs.reset(seed=0)
    truncated = [bool(envs.step(np.zeros((2, 7)))[3].all()) for _ in range(7)]
    assert truncated == [False, False, True, False, False, False, True]
    assert list(envs.length_queue) == [3] * 4


def test_a_longer_time_limit_is_honoured():
    env = gymnasium.make("PlatePlace-v0", max_episode_steps=70)
    env.reset(seed=0)
    assert [env.step(np.zeros(7))[3] for _ in range(70)] == [False] * 69 + [True]


def test_fetch_can_be_made_and_stepped():
    envs = make(Task("gym", "FetchPush-v4"), 2)
    (episode,) = play(envs, type("Still", (Policy,), {"act": lambda *_: np.zeros((2, 4))})(), [1])
    assert len(episode) == 50
    assert episode.obs["observation"].shape == (51, 25)
