"""What every peer's run begins with."""

import torch

from .job import Job

ENDLESS = 10**9
"""As a budget of steps or updates. The watcher ends the run."""


def prepare_torch(job: Job) -> None:
    torch.set_num_threads(job.torch_threads)
    torch.manual_seed(job.seed)
    if job.settings["shortcuts"]:
        torch.distributions.Distribution.set_default_validate_args(False)
    if job.bfloat16:
        torch.backends.mkldnn.matmul.fp32_precision = "bf16"
