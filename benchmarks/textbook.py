"""A textbook clone: two hidden layers of 256, standardised inputs, squared error, Adam."""

import numpy as np
import torch
from torch import nn

from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces
from pipeline.envs.rollout import Policy

UPDATES, BATCH_SIZE = 3000, 128


class TextbookClone(Policy):
    def __init__(self, demos: list[Episode], spaces: Spaces, seed: int) -> None:
        torch.manual_seed(seed)
        self._spaces = spaces
        obs = torch.tensor(np.concatenate([spaces.flatten(demo.obs)[: len(demo)] for demo in demos]))
        actions = torch.tensor(np.concatenate([spaces.to_unit(demo.actions) for demo in demos]))
        self._mean, self._scale = obs.mean(0), obs.std(0).clamp_min(0.01)
        self._net = nn.Sequential(
            nn.Linear(obs.shape[1], 256),
            nn.ReLU(),
            nn.Linear(256, 256),
            nn.ReLU(),
            nn.Linear(256, actions.shape[1]),
        )
        optimiser = torch.optim.Adam(self._net.parameters(), 1e-3, fused=True)
        for rows in torch.randint(len(obs), (UPDATES, BATCH_SIZE)):
            optimiser.zero_grad()
            nn.functional.mse_loss(self._unit_actions(obs[rows]), actions[rows]).backward()
            optimiser.step()

    @torch.no_grad()
    def act(self, obs: dict) -> np.ndarray:
        return self._spaces.from_unit(
            self._unit_actions(torch.tensor(self._spaces.flatten(obs))).clamp(-1, 1).numpy()
        )

    def _unit_actions(self, obs: torch.Tensor) -> torch.Tensor:
        return self._net((obs - self._mean) / self._scale)
