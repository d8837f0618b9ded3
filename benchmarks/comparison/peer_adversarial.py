"""imitation's GAIL and AIRL over PPO. Runs in imitation's environment."""

from typing import Any

from imitation.algorithms.adversarial.airl import AIRL
from imitation.algorithms.adversarial.gail import GAIL
from imitation.rewards import reward_nets
from imitation.util.networks import RunningNorm
from stable_baselines3 import PPO

from .demos import Demos
from .job import Job
from .peer_bc import Batches, acting, cloner, fit, policy_shape, silent_logger
from .peer_setup import ENDLESS, prepare_torch
from .vec_env import ArmVecEnv
from .watchers import Watcher, serve


def train(job: Job, watcher: Watcher) -> None:
    prepare_torch(job)
    settings, demos = job.settings, Demos(job.demos, job.settings["least_scale"])
    envs = ArmVecEnv(job, demos, settings["envs"], settings["horizon"])
    ppo = _ppo(settings, envs, job.seed)
    policy = acting(ppo.policy, demos)
    if settings["bc_updates"]:
        bc = cloner(job, demos)
        fit(bc, settings["bc_updates"])
        cloned = {name: weights for name, weights in bc.policy.state_dict().items() if "value" not in name}
        cloned["log_std"] = cloned["log_std"].clamp(min=settings["log_std"]) + settings["log_std_shift"]
        ppo.policy.load_state_dict(cloned, strict=False)
    watcher.see(policy)
    trainer = {"gail": GAIL, "airl": AIRL}[job.method](
        demonstrations=Batches(
            demos, demos.rows(envs.horizon * settings["hold"]), settings["disc_batch"], job.seed
        ),
        demo_batch_size=settings["disc_batch"],
        venv=envs,
        gen_algo=ppo,
        reward_net=_reward_net(job, envs),
        n_disc_updates_per_round=settings["disc_updates"],
        disc_opt_kwargs={"lr": settings["disc_lr"], "weight_decay": settings["disc_decay"], "fused": True},
        gen_replay_buffer_capacity=settings["disc_rounds_kept"] * ppo.n_steps * envs.num_envs,
        custom_logger=silent_logger(job),
    )
    trainer.train(ENDLESS, lambda _: watcher.see(policy, env_steps=ppo.num_timesteps))


def _ppo(settings: dict[str, Any], envs: ArmVecEnv, seed: int) -> PPO:
    return PPO(
        "MlpPolicy",
        envs,
        learning_rate=settings["ppo_lr"],
        n_steps=envs.horizon,
        batch_size=envs.horizon * envs.num_envs // settings["ppo_batches"],
        n_epochs=settings["ppo_epochs"],
        gamma=settings["discount"],
        gae_lambda=settings["gae_lambda"],
        clip_range=settings["ppo_clip"],
        ent_coef=settings["ppo_entropy"],
        policy_kwargs=policy_shape(settings, settings["value_layers"])
        | {"log_std_init": settings["log_std"], "optimizer_kwargs": {"eps": 1e-5, "fused": True}},
        seed=seed,
        device="cpu",
    )


def _reward_net(job: Job, envs: ArmVecEnv) -> reward_nets.RewardNet:
    spaces, layers = (envs.observation_space, envs.action_space), job.settings["reward_layers"]
    inputs = {
        f"use_{name}": name in job.settings["reward_inputs"] for name in ("state", "action", "next_state")
    }
    if job.method == "gail":
        return reward_nets.BasicRewardNet(*spaces, hid_sizes=layers, **inputs)
    shaped = reward_nets.BasicShapedRewardNet(
        *spaces,
        reward_hid_sizes=layers,
        potential_hid_sizes=layers,
        discount_factor=job.settings["discount"],
        **inputs,
    )
    return reward_nets.NormalizedRewardNet(shaped, RunningNorm)


if __name__ == "__main__":
    serve(train)
