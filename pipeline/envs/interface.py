"""Offer an `ArmSimulation` through Gymnasium's single and vector interfaces."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from pipeline.common.arrays import Array, Obs
from pipeline.common.cores import available_cores
from pipeline.common.faults import NO_FAULTS, Faults
from pipeline.common.settings import checked
from pipeline.data.task import ImageSize, Renderer
from pipeline.envs.actions import CONTROL_PERIOD
from pipeline.envs.arm import SUCCESS, ArmSimulation
from pipeline.envs.cameras import SIDE, Cameras
from pipeline.envs.faulty_arm import FaultyArm
from pipeline.envs.ray_casting import RayCaster
from pipeline.envs.registry import entry_for
from pipeline.envs.rendering import MujocoRenderer

_ARM_KEYS = "hand_position", "hand_axes", "gripper_opening", "joint_positions"
_OBS_BOUND = 100.0  # Far past any reading, which are metres, unit vectors and shares.


class ArmVectorEnv(VectorEnv[Obs, Array, Array]):
    """Copies of a task, stepped together on `threads` threads (0: one for each core).

    The reward is 1 on a step that would count as success and 0 otherwise. Only time ends an episode.
    `options` go to the simulation. With `cameras`, images stand in for every reading but the arm's own.
    `faults` may be a dict of the `randomize` settings.
    """

    def __init__(
        self,
        task: str,
        num_envs: int = 1,
        variant: bool = False,
        max_episode_steps: int | None = None,
        threads: int = 0,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        cameras: bool = False,
        renderer: Renderer = "rays",
        image_size: ImageSize = (SIDE, SIDE),
        faults: Faults | Mapping[str, Any] = NO_FAULTS,
        **options: Any,
    ) -> None:
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            raise ValueError("autoreset_mode must be NextStep or Disabled")
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_fps": round(1 / CONTROL_PERIOD)}
        threads = min(threads or available_cores(), num_envs)
        entry = entry_for(task)
        if not entry.simulation or not entry.horizon:
            raise ValueError(f"{task} is not registered with a simulation")
        self.simulation: ArmSimulation = resolve_name(entry.simulation)(num_envs, threads, variant, **options)
        self._faults = Faults.of(faults)
        self.arm = FaultyArm(self.simulation, self._faults)
        self._cameras: Cameras | None = None
        if cameras:
            size = checked("image_size", image_size, ImageSize)
            scene = self.simulation.model, self.simulation.cameras, num_envs, size
            uses_rays = checked("renderer", renderer, Renderer) == "rays"
            self._cameras = RayCaster(*scene, threads) if uses_rays else MujocoRenderer(*scene)
        self.num_envs = num_envs
        self.horizon = max_episode_steps or entry.horizon
        self.single_observation_space = Dict(
            {
                key: Box(0, 255, value.shape[1:], np.uint8)
                if value.dtype == np.uint8
                else Box(-_OBS_BOUND, _OBS_BOUND, value.shape[1:])
                for key, value in self.observe().items()
            }
        )
        self.single_action_space = Box(
            self.simulation.action_low.astype(np.float32), self.simulation.action_high.astype(np.float32)
        )
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.generators = [np.random.default_rng() for _ in range(num_envs)]
        self._elapsed, self._everywhere = np.zeros(num_envs, int), np.ones(num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Obs, dict[str, Any]]:
        """Start all copies afresh, or those in `options["reset_mask"]`."""
        rows = np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs)))
        if seed is not None:
            seeds = np.asarray(seed)
            if seeds.ndim == 0:
                seeds = seeds + np.arange(self.num_envs)
            for row in rows:
                if seeds[row] is not None:
                    self.generators[row] = np.random.default_rng(seeds[row])
        self._restart(rows)
        return self.observe(), self._info()

    def step(self, actions: Array) -> tuple[Obs, Array, Array, Array, dict[str, Any]]:
        actions = np.asarray(actions, float)
        if actions.shape != self.action_space.shape or not np.isfinite(actions).all():
            raise ValueError(f"actions must be finite numbers of shape {self.action_space.shape}")
        ended = (self._elapsed >= self.horizon).nonzero()[0]
        blew_up = self.arm.step(actions)
        self._elapsed += 1
        if ended.size and self.autoreset_mode is AutoresetMode.NEXT_STEP:
            self._restart(ended)
        info = self._info() | ({"blew_up": blew_up, "_blew_up": blew_up} if blew_up.any() else {})
        reward = info.get("is_success", np.zeros(self.num_envs)).astype(float)
        return (
            self.observe(),
            reward,
            np.zeros(self.num_envs, bool),
            self._elapsed >= self.horizon,
            info,
        )

    def observe(self) -> Obs:
        readings = self.arm.observe()
        if not self._cameras:
            return readings
        own = {key: values for key, values in readings.items() if key in _ARM_KEYS}
        return own | self._cameras.images(self.simulation.batch.state)

    def _restart(self, rows: Array) -> None:
        self.simulation.reset(rows, [self.generators[row] for row in rows])
        self._elapsed[rows] = 0
        if self._faults:  # They are drawn after the start, so a seed starts alike with and without them.
            generators = [np.random.default_rng(self.generators[row].integers(2**63)) for row in rows]
            self.arm.begin(rows, generators)
            for row, rng in zip(rows, generators, strict=True):
                if self._cameras:
                    self._cameras.vary(row, self._faults, rng)

    def _info(self) -> dict[str, Any]:
        outcomes = self.simulation.outcomes()
        verdict = {} if outcomes is None else {"is_success": outcomes == SUCCESS, "outcome": outcomes}
        info = verdict | self.simulation.measures()
        # Gymnasium's vector wrappers expect a mask beside each entry.
        return info | {f"_{key}": self._everywhere.copy() for key in info}


class ArmEnv(gymnasium.Env[Obs, Array]):
    """One copy of a task: a batch of one. `gymnasium.make` adds the time limit."""

    metadata = {"render_modes": [], "render_fps": round(1 / CONTROL_PERIOD)}  # noqa: RUF012

    def __init__(self, task: str, variant: bool = False, cameras: bool = False, **options: Any) -> None:
        self._batch = ArmVectorEnv(task, 1, variant, None, 1, AutoresetMode.DISABLED, cameras, **options)
        self.simulation = self._batch.simulation
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Obs, dict[str, Any]]:
        super().reset(seed=seed)
        self._batch.generators = [self.np_random]
        return _only_row(*self._batch.reset())

    def step(self, action: Array) -> tuple[Obs, float, bool, bool, dict[str, Any]]:
        batch_obs, reward, _, _, batch_info = self._batch.step(np.asarray(action)[None])
        obs, info = _only_row(batch_obs, batch_info)
        return obs, float(reward[0]), False, False, info


def _only_row(obs: Obs, info: dict[str, Any]) -> tuple[Obs, dict[str, Any]]:
    single_info = {key: value[0].item() for key, value in info.items() if not key.startswith("_")}
    return {key: value[0] for key, value in obs.items()}, single_info
