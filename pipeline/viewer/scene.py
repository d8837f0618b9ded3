"""The physics of one environment, as the viewer needs it: ours, or any of Gymnasium's MuJoCo tasks."""

import copy
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.envs.task import TaskEnvs

WHOLE_STATE = int(mujoco.mjtState.mjSTATE_INTEGRATION)
HIDDEN_GROUP = 3
"""MuJoCo draws only the geom groups below this one."""
_BRIGHTENING = 2.2  # Studio's renderer makes our lights far dimmer than MuJoCo's classic one does.

# A push is a spring on the body. It is soft enough to be stable when renewed only ten times a second.
_PUSH_STIFFNESS, _PUSH_DAMPING = 30.0, 7.0  # 1/s^2, 1/s
_ARM_PUSH_STIFFNESS = 400.0  # N/m: a servo does not notice less.
_LONGEST_PULL = 0.3  # m
_LONGEST_SLIDE = 0.02  # m per step


@dataclass(frozen=True)
class Push:
    body: int
    grip: Array
    """Where the body is held, in its own frame."""
    towards: Array
    """Where the mouse pulls that point, in the world."""


class Scene:
    def __init__(self, envs: TaskEnvs) -> None:
        task_id = envs.record.task.id
        self.goal, self.landmarks = envs.entry.goal, envs.entry.view
        self.step_seconds = 1 / (envs.record.control_rate or 10)
        self._batch = envs.simulation.batch if envs.simulation else None
        self._things = list(envs.simulation.things) if envs.simulation else []
        self.action_names = _action_names(envs)
        self._env: Any = envs.simulation or envs.unwrapped
        if not isinstance(getattr(self._env, "model", None), mujoco.MjModel):
            raise InputError(f"{task_id} is not simulated by MuJoCo, so the viewer cannot show it")
        self.model = copy.deepcopy(self._env.model)
        if envs.simulation:
            self.model.light_diffuse *= _BRIGHTENING
            self.model.vis.headlight.diffuse *= _BRIGHTENING
        elif self.landmarks and not self.landmarks.target_site:
            self.model.geom_group[self.model.body_mocapid[self.model.geom_bodyid] >= 0] = HIDDEN_GROUP
            self.model.site_rgba[:, 3] = 0  # Fetch moves its own marker only when it renders itself.
        self._data = mujoco.MjData(self.model)

    def coarsen(self) -> None:
        """Where a body has a hidden mesh to collide with, show that in place of its detailed ones."""
        meshes = self.model.geom_type == int(mujoco.mjtGeom.mjGEOM_MESH)
        hidden = meshes & (self.model.geom_group == HIDDEN_GROUP)
        self.model.geom_group[meshes & np.isin(self.model.geom_bodyid, self.model.geom_bodyid[hidden])] = (
            HIDDEN_GROUP
        )
        self.model.geom_group[hidden] = 0

    def state(self) -> Array:
        if self._batch:
            return np.array(self._batch.state[0])
        state = np.empty(mujoco.mj_stateSize(self.model, WHOLE_STATE))
        mujoco.mj_getState(self.model, self._env.data, state, WHOLE_STATE)
        return state

    def target(self) -> Array | None:
        if self.landmarks is None:
            return None
        if (site := self.landmarks.target_site) is None:
            return None if self._batch else np.array(self._env.goal)
        return np.array(self._batch.site(site).xpos[0] if self._batch else self._env.data.site(site).xpos)

    def nearest_things(self, data: mujoco.MjData, tool: Array) -> list[Array]:
        """The places of what the hand holds or is about to, and of where that may go."""
        places = data.xpos[self._things]
        return list(places[np.argsort(np.linalg.norm(places - tool, axis=1))[:2]])

    def push(self, push: Push | None) -> None:
        """Apply a push during the steps to come, or end the last one."""
        forces = self._live("xfrc_applied")
        forces[:] = 0
        if push is None:
            return
        model, data = self.model, self._data
        mujoco.mj_setState(model, data, self.state(), WHOLE_STATE)
        mujoco.mj_forward(model, data)
        pull = push.towards - data.xpos[push.body] - data.xmat[push.body].reshape(3, 3) @ push.grip
        pull *= _LONGEST_PULL / max(float(np.linalg.norm(pull)), _LONGEST_PULL)
        root = model.body_rootid[push.body]
        if (mocap := model.body_mocapid[root]) >= 0:
            self._live("mocap_pos")[mocap, :2] += np.clip(pull[:2], -_LONGEST_SLIDE, _LONGEST_SLIDE)
        elif model.body_dofnum[root] == 0:
            forces[push.body, :3] = _ARM_PUSH_STIFFNESS * pull
        else:
            velocity = np.zeros(6)
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_BODY, push.body, velocity, 0)
            acceleration = _PUSH_STIFFNESS * pull - _PUSH_DAMPING * velocity[3:] - model.opt.gravity
            forces[push.body, :3] = model.body_subtreemass[push.body] * acceleration

    def push_while_paused(self, push: Push) -> None:
        """Let the physics run under a push for one control period, while the actuators hold still."""
        self.push(push)
        model, data = self.model, self._data
        mujoco.mj_setState(model, data, self.state(), WHOLE_STATE)
        mujoco.mj_step(model, data, max(round(self.step_seconds / model.opt.timestep), 1))
        if self._batch:
            mujoco.mj_getState(model, data, self._batch.state[0], WHOLE_STATE)
            self._env.refresh()
        else:
            mujoco.mj_copyState(self._env.model, data, self._env.data, WHOLE_STATE)
            mujoco.mj_forward(self._env.model, self._env.data)

    def _live(self, field: str) -> Array:
        values: Array = self._batch.bind(field)[0] if self._batch else getattr(self._env.data, field)
        return values


def _action_names(envs: TaskEnvs) -> list[str]:
    size = envs.record.spaces.action_size
    if envs.simulation and envs.simulation.joint_actions:
        return [*(f"j{number + 1}" for number in range(len(envs.simulation.robot.joints))), "grip"]
    if envs.entry.displacements and size in (3, 4, 6, 7):
        return [*("x", "y", "z", "rx", "ry", "rz")[: size // 3 * 3], "grip"]
    return [str(index) for index in range(size)]
