"""Atari and ViZDoom, as stacks of small grey frames through Gymnasium's own wrappers."""

import os
from contextlib import chdir
from tempfile import TemporaryDirectory
from typing import Any, SupportsFloat

import gymnasium
from gymnasium import wrappers

from pipeline.common.extras import import_extra
from pipeline.data.task import Task

_FRAME_SKIP, _STACK = 4, 4
_ATARI_STEPS = 4_500  # Five minutes of play, as in Mnih et al. (2015).
_DOOM_STEPS, _DOOM_SIZE = 525, (48, 64)
_DOOM_VARIABLES = "HEALTH", "ARMOR", "AMMO2", "SELECTED_WEAPON_AMMO", "KILLCOUNT", "POSITION_X", "POSITION_Y"


def atari(task: Task) -> gymnasium.Env[Any, Any]:
    ale = import_extra("ale_py", "games", "Atari")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    options: dict[str, Any] = {"frameskip": 1, "obs_type": "grayscale", "screen_size": 84} | task.kwargs
    size = options.pop("screen_size")
    game = gymnasium.make(task.id, **options)
    screen = wrappers.AtariPreprocessing(game, frame_skip=_FRAME_SKIP, screen_size=size)
    return wrappers.TimeLimit(wrappers.FrameStackObservation(screen, _STACK), task.horizon or _ATARI_STEPS)


def doom(task: Task) -> gymnasium.Env[Any, Any]:
    vizdoom = import_extra("vizdoom", "games", "ViZDoom")
    import_extra("vizdoom.gymnasium_wrapper", "games", "ViZDoom")
    options: dict[str, Any] = {
        "frame_skip": _FRAME_SKIP,
        "doom_config_path": os.devnull,
        "screen_format": vizdoom.ScreenFormat.GRAY8,
        "screen_resolution": vizdoom.ScreenResolution.RES_160X120,
    }
    game = gymnasium.make(task.id, **options | task.kwargs)
    space = game.observation_space["screen"]  # type: ignore[index]
    screen = wrappers.TransformObservation(_GameVariables(game, vizdoom), lambda obs: obs["screen"], space)
    resized = wrappers.ResizeObservation(wrappers.ReshapeObservation(screen, space.shape[:2]), _DOOM_SIZE)
    return wrappers.TimeLimit(wrappers.FrameStackObservation(resized, _STACK), task.horizon or _DOOM_STEPS)


class _GameVariables(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Puts them in `info`, for shaping terms. In the basic scenarios, a kill is success."""

    def __init__(self, env: gymnasium.Env[Any, Any], vizdoom: Any) -> None:
        super().__init__(env)
        self._game = env.get_wrapper_attr("game")
        self._folder = TemporaryDirectory()  # The engine leaves files in the folder where it starts.
        with chdir(self._folder.name):
            self._game.init()
        self._variables = {name: getattr(vizdoom.GameVariable, name) for name in _DOOM_VARIABLES}
        self._is_basic = bool(env.spec and env.spec.id.startswith("VizdoomBasic"))

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(**options)
        return obs, info | self._read()

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        # It calls a time-out terminal as well.
        return obs, reward, terminated and not truncated, truncated, info | self._read()

    def _read(self) -> dict[str, Any]:
        found = {name: self._game.get_game_variable(variable) for name, variable in self._variables.items()}
        return found | ({"is_success": found["KILLCOUNT"] > 0} if self._is_basic else {})
