"""Stable-Baselines3's TD3, for its speed alone. Runs in that library's environment."""

from stable_baselines3 import TD3
from stable_baselines3.common.logger import Logger

from .demos import Demos
from .job import Job
from .peer_setup import ENDLESS, prepare_torch
from .vec_env import ArmVecEnv
from .watchers import Watcher, serve


def train(job: Job, watcher: Watcher) -> None:
    sizes = job.settings
    prepare_torch(job)
    td3 = TD3(
        "MlpPolicy",
        ArmVecEnv(job, Demos(job.demos), sizes["envs"]),
        batch_size=sizes["batch"],
        train_freq=1,
        gradient_steps=round(sizes["envs"] * sizes["updates_per_step"]),
        policy_delay=sizes["actor_delay"],
        policy_kwargs={
            "net_arch": {"pi": sizes["actor_layers"], "qf": sizes["critic_layers"]},
            "n_critics": sizes["critics"],
            "optimizer_kwargs": {"fused": sizes["shortcuts"]},
        },
        seed=job.seed,
        device="cpu",
    )
    td3.set_logger(Logger(None, []))

    def after_step(*_: object) -> bool:
        watcher.see(None, env_steps=td3.num_timesteps)
        return True

    td3.learn(ENDLESS, after_step)


if __name__ == "__main__":
    serve(train)
