"""policy.pt and reward.pt: tensors and plain values, which load without running any code."""

import json
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field, TypeAdapter

from pipeline.common.errors import InputError
from pipeline.data.files import container, written_aside
from pipeline.data.spaces import Spaces
from pipeline.data.task import TaskRecord
from pipeline.nets.encoder import Encoder, History
from pipeline.nets.eyes import Eyes
from pipeline.nets.mlp import Actor, ActorDesign, ObsNet, PolicyNet, RewardNet
from pipeline.nets.q_network import QDesign, QNet
from pipeline.nets.table import Table, TableDesign

FORMAT_VERSION = 2
_PLAIN = ActorDesign()


@dataclass(frozen=True)
class _Design:
    """What the weights' shapes do not tell. Version 1 had none: its networks are these defaults."""

    history: History = 1
    policy: Annotated[ActorDesign | QDesign | TableDesign, Field(discriminator="kind")] = _PLAIN


def save_checkpoint(path: Path, net: PolicyNet | RewardNet, record: TaskRecord) -> None:
    design = _Design(net.encoder.history, net.design) if isinstance(net, PolicyNet) else _Design()
    weights = {name: tensor.cpu().clone() for name, tensor in _tensors(net).items()}
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError(f"training diverged, and {path.name} is not saved: try lower learning rates")
    save_tensors(
        path,
        "policy" if isinstance(net, PolicyNet) else "reward",
        {"record": json.dumps(asdict(record)), "design": json.dumps(asdict(design)), "weights": weights},
    )


def read_policy(path: Path) -> tuple[PolicyNet, TaskRecord]:
    net, record = _read(path, "policy")
    assert isinstance(net, PolicyNet)
    return net, record


def read_reward(path: Path) -> tuple[RewardNet, TaskRecord]:
    net, record = _read(path, "reward")
    assert isinstance(net, RewardNet)
    return net, record


def save_tensors(path: Path, kind: str, content: dict[str, Any]) -> None:
    with written_aside(path) as scratch, scratch.open("wb") as file:
        torch.save({"format_version": FORMAT_VERSION, "kind": kind, **content}, file)


@contextmanager
def loaded_tensors(path: Path, kind: str) -> Iterator[dict[str, Any]]:
    """Whatever goes wrong in using the content is taken for damage."""
    if container(path) != "zip":
        raise InputError(f"{path} is an HDF5 file, not a {kind} checkpoint")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 10 * path.stat().st_size:
                raise ValueError("torch does not compress")
            if archive.testzip():  # torch ignores the checksums, and would load altered weights.
                raise ValueError("a checksum fails")
        content = torch.load(path, map_location="cpu", weights_only=True)
        if (found := content["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {found}, newer than this program's {FORMAT_VERSION}")
        if content["kind"] != kind:
            raise InputError(f"{path} holds a {content['kind']}, not a {kind}")
        yield content
    except InputError:
        raise
    except pickle.UnpicklingError as error:
        raise InputError(f"{path} holds more than tensors and plain values, and is not opened") from error
    except Exception as error:  # zipfile and torch raise a dozen kinds on damaged bytes.
        raise InputError(f"{path} is damaged, or is not a {kind} checkpoint") from error


def _tensors(net: ObsNet) -> dict[str, torch.Tensor]:
    """Live views. The body's are named as in a `Sequential` of `Linear` and `ReLU` modules."""
    tensors = dict(net.state_dict())
    if (vector := tensors.pop("body.weights", None)) is not None:
        for index, (weight, bias) in enumerate(net.get_submodule("body").layers(vector)):  # type: ignore[operator]
            tensors |= {f"head.{2 * index}.weight": weight[0], f"head.{2 * index}.bias": bias[0, 0]}
    return tensors


def _read(path: Path, kind: str) -> tuple[ObsNet, TaskRecord]:
    with loaded_tensors(path, kind) as content:
        record = TypeAdapter(TaskRecord).validate_json(content["record"])
        design = TypeAdapter(_Design).validate_json(content.get("design", "{}"))
        weights = content["weights"]
        net = _untrained(kind, design, record.spaces, weights)
        tensors = _tensors(net)
        if {name: tensor.shape for name, tensor in tensors.items()} != {
            name: tensor.shape for name, tensor in weights.items()
        }:
            raise ValueError("the weights are another network's")
        for name, tensor in tensors.items():
            tensor.copy_(weights[name])
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError(f"{path} holds weights that are not finite numbers")
    return net, record


def _untrained(kind: str, design: _Design, spaces: Spaces, weights: dict[str, torch.Tensor]) -> ObsNet:
    """Sizes come from the weights, so that a small file cannot ask for a huge network."""
    size, seen = len(weights["encoder.mean"]), len(weights.get("encoder.eyes.scale", ()))
    if size != spaces.obs_size + seen:
        raise ValueError("the encoder is for other observations")
    encoder = Encoder(size, design.history, Eyes(spaces, seen) if seen else None)
    if isinstance(design.policy, TableDesign):
        return Table(spaces, design.policy)
    hidden = min(weights["head.2.weight"].shape)
    if kind == "reward":
        return RewardNet(encoder, hidden)
    if isinstance(design.policy, QDesign):
        pictures = [] if seen else [spaces.obs_shapes[key] for key in spaces.images]
        return QNet(encoder, hidden, spaces.choices, design.policy, pictures)
    return Actor(encoder, hidden, spaces.unit_size, design.policy)
