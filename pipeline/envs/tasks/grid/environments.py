"""Small discrete tasks: a maze with its transition table, and a bandit."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

_MOVES = (0, -1), (1, 0), (0, 1), (-1, 0)  # Left, down, right and up, as in FrozenLake.
_LARGEST = 61
_SCREEN_NUMBERS = 8
_SCREEN_REACH = 6  # Steps from the start within which the screen is in view.


class Maze(gymnasium.Env[Any, int]):
    """From the top left corner to the bottom right, which pays 1 and ends the episode.

    `layout` draws the walls, and `slip` is the chance of a random move. With `screen`, the cells near the
    start also show random numbers, which no action controls and nothing can predict.
    """

    def __init__(self, size: int = 9, layout: int = 0, slip: float = 0.0, screen: bool = False) -> None:
        if size % 2 == 0 or not 5 <= size <= _LARGEST or not 0 <= slip <= 1:
            raise ValueError(f"size must be odd and from 5 to {_LARGEST}, and slip from 0 to 1")
        self.is_open = _carved(size, np.random.default_rng(layout))
        self.cells = [(int(row), int(column)) for row, column in np.argwhere(self.is_open)]
        number = {cell: state for state, cell in enumerate(self.cells)}
        self._next = np.array(
            [
                [number.get((row + down, column + right), state) for down, right in _MOVES]
                for (row, column), state in number.items()
            ]
        )
        self._goal, self._slip, self._screen = len(self.cells) - 1, slip, screen
        self._to_goal, self._from_start = self._steps_to(self._goal), self._steps_to(0)
        self.P = {
            state: {action: self._outcomes(state, action) for action in range(4)} for state in number.values()
        }
        cell: Any = Discrete(len(self.cells))
        self.observation_space = Dict(cell=cell, screen=Box(-1, 1, (_SCREEN_NUMBERS,))) if screen else cell
        self.action_space = Discrete(4)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = 0
        return self._observe()

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        slipped = self._slip and self.np_random.random() < self._slip
        self.state = int(self._next[self.state, self.np_random.integers(4) if slipped else action])
        obs, info = self._observe()
        return obs, float(self.state == self._goal), self.state == self._goal, False, info

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        info = {"is_success": self.state == self._goal, "distance": self._to_goal[self.state]}
        if not self._screen:
            return self.state, info
        noise = self.np_random.uniform(-1, 1, _SCREEN_NUMBERS) * (
            self._from_start[self.state] <= _SCREEN_REACH
        )
        return {"cell": self.state, "screen": noise.astype(np.float32)}, info

    def _outcomes(self, state: int, action: int) -> list[tuple[float, int, float, bool]]:
        if state == self._goal:
            return [(1.0, state, 0.0, True)]
        chances = self._slip / 4 + (1 - self._slip) * (np.arange(4) == action)
        return [
            (chance, after, float(after == self._goal), after == self._goal)
            for chance, after in zip(chances.tolist(), self._next[state].tolist(), strict=True)
            if chance
        ]

    def _steps_to(self, target: int) -> list[int]:
        steps, queue = {target: 0}, [target]
        for state in queue:
            for near in set(self._next[state].tolist()) - steps.keys():
                steps[near] = steps[state] + 1
                queue.append(near)
        return [steps[state] for state in range(len(self.cells))]


def _carved(size: int, rng: np.random.Generator) -> Any:
    """By a random depth-first walk, which leaves just one way between any two cells."""
    is_open, path = np.zeros((size, size), bool), [(1, 1)]
    is_open[1, 1] = True
    while path:
        row, column = path[-1]
        beyond = [(row + 2 * down, column + 2 * right) for down, right in _MOVES]
        if closed := [cell for cell in beyond if min(cell) > 0 and max(cell) < size and not is_open[cell]]:
            path.append(cell := closed[rng.integers(len(closed))])
            is_open[cell] = is_open[(row + cell[0]) // 2, (column + cell[1]) // 2] = True
        else:
            path.pop()
    return is_open


class Bandit(gymnasium.Env[int, int]):
    """One state and one pull. An arm pays its mean, which `layout` draws, plus noise of deviation 1."""

    def __init__(self, arms: int = 10, layout: int = 0) -> None:
        self.means = np.random.default_rng(layout).normal(size=arms)
        self.observation_space, self.action_space = Discrete(1), Discrete(arms)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        return (
            0,
            self.np_random.normal(self.means[action]),
            True,
            False,
            {"is_success": action == self.means.argmax()},
        )
