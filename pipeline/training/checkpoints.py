"""policy.pt and reward.pt: tensors and plain values, which load without running any code."""

import json
import pickle
import zipfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import torch
from pydantic import TypeAdapter

from pipeline.data.files import container, written_aside
from pipeline.data.spaces import Spaces
from pipeline.data.task import TaskRecord
from pipeline.errors import InputError
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Actor, ObsNet, RewardNet

FORMAT_VERSION = 1
Net = TypeVar("Net", bound=ObsNet)


def save_checkpoint(path: Path, net: Actor | RewardNet, record: TaskRecord) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        "kind": "policy" if isinstance(net, Actor) else "reward",
        "record": json.dumps(asdict(record)),
        "weights": {name: tensor.cpu().clone() for name, tensor in _tensors(net).items()},
    }
    with written_aside(path) as scratch, scratch.open("wb") as file:
        torch.save(content, file)


def read_policy(path: Path) -> tuple[Actor, TaskRecord]:
    return _read(path, "policy", lambda encoder, hidden, spaces: Actor(encoder, hidden, spaces.action_size))


def read_reward(path: Path) -> tuple[RewardNet, TaskRecord]:
    return _read(path, "reward", lambda encoder, hidden, _: RewardNet(encoder, hidden))


def _tensors(net: ObsNet) -> dict[str, torch.Tensor]:
    """Live views, named as in a `Sequential` of `Linear` and `ReLU` modules."""
    tensors = {f"encoder.{name}": tensor for name, tensor in net.encoder.state_dict().items()}
    for index, (weight, bias) in enumerate(net.body.layers(net.body.weights.detach())):
        tensors |= {f"head.{2 * index}.weight": weight[0], f"head.{2 * index}.bias": bias[0, 0]}
    return tensors


def _read(path: Path, kind: str, make_net: Callable[[Encoder, int, Spaces], Net]) -> tuple[Net, TaskRecord]:
    if container(path) != "zip":
        raise InputError(f"{path} is an HDF5 file, not a {kind} checkpoint")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch ignores the checksums, and would load altered weights.
                raise ValueError("a checksum fails")
        content = torch.load(path, map_location="cpu", weights_only=True)
        if (found := content["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {found}, newer than this program's {FORMAT_VERSION}")
        if content["kind"] != kind:
            raise InputError(f"{path} holds a {content['kind']}, not a {kind}")
        record = TypeAdapter(TaskRecord).validate_json(content["record"])
        weights = content["weights"]
        net = make_net(Encoder(record.spaces.obs_size), len(weights["head.0.bias"]), record.spaces)
        tensors = _tensors(net)
        if {name: tensor.shape for name, tensor in tensors.items()} != {
            name: tensor.shape for name, tensor in weights.items()
        }:
            raise ValueError("the weights are another network's")
        for name, tensor in tensors.items():
            tensor.copy_(weights[name])
    except InputError:
        raise
    except pickle.UnpicklingError as error:
        raise InputError(f"{path} holds more than tensors and plain values, and is not opened") from error
    except Exception as error:  # zipfile and torch raise a dozen kinds on damaged bytes.
        raise InputError(f"{path} is damaged, or is not a {kind} checkpoint") from error
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError(f"{path} holds weights that are not finite numbers")
    return net, record
