"""policy.pt and reward.pt: tensors and plain values, which load without running any code."""

import json
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, TypeAdapter
from torch import Tensor

from pipeline.analysis.goal import GoalModel
from pipeline.common.errors import InputError
from pipeline.common.settings import Width
from pipeline.data.files import container, written_aside
from pipeline.data.spaces import Spaces
from pipeline.data.task import TaskRecord
from pipeline.nets.encoder import Encoder, EncoderDesign
from pipeline.nets.mlp import Activation, Architecture, Depth, Network, name_of
from pipeline.nets.models import Actor, ActorDesign, ObsNet, PolicyNet, RewardNet
from pipeline.nets.q_network import QDesign, QNet, raw_image_shapes
from pipeline.nets.student import Student, StudentDesign
from pipeline.nets.table import Table, TableDesign
from pipeline.training.migration import migrated

FORMAT_VERSION = 3


class CustomNetworkError(InputError):
    """A file needs a module of the user's, which they have not named."""


@dataclass(frozen=True)
class _SavedArchitecture:
    hidden: Width
    depth: Depth = 2
    activation: Activation = "relu"
    network: Annotated[str, Field(max_length=200)] | None = None
    """The name of a user's own module. It is only ever shown, and never imported."""


@dataclass(frozen=True)
class _Design:
    """What a network is built from, beside the task's spaces."""

    encoder: EncoderDesign
    architecture: _SavedArchitecture | None
    policy: Annotated[ActorDesign | QDesign | TableDesign | StudentDesign, Field(discriminator="kind")] | None
    goal: GoalModel | None = None


def save_checkpoint(path: Path, net: PolicyNet | RewardNet, record: TaskRecord) -> None:
    weights = {name: tensor.cpu().clone() for name, tensor in net.state_dict().items()}
    if not _finite(weights):
        raise InputError(f"training diverged, and {path.name} is not saved: try lower learning rates")
    shape, policy = net.architecture, net.design if isinstance(net, PolicyNet) else None
    architecture = None
    if shape:
        network = name_of(shape.network)[:200] if shape.network else None
        architecture = _SavedArchitecture(shape.hidden, shape.depth, shape.activation, network)
    design = _Design(net.encoder.design, architecture, policy, getattr(net, "goal", None))
    save_tensors(
        path,
        "policy" if policy else "reward",
        {"record": json.dumps(asdict(record)), "design": json.dumps(asdict(design)), "weights": weights},
    )


def read_policy(path: Path, network: Network | None = None) -> tuple[PolicyNet, TaskRecord]:
    """`path` may be a run's folder. `network` is used if the policy was trained with a custom one."""
    net, record = _read(file_of(path, "policy"), "policy", network)
    assert isinstance(net, PolicyNet)
    return net, record


def read_reward(path: Path, network: Network | None = None) -> tuple[RewardNet, TaskRecord]:
    net, record = _read(file_of(path, "reward"), "reward", network)
    assert isinstance(net, RewardNet)
    return net, record


def read_record(path: Path, kind: str) -> TaskRecord:
    """The task of a "policy" or a "reward", whatever its network."""
    with loaded_tensors(file_of(path, kind), kind) as content:
        return TypeAdapter(TaskRecord).validate_json(content["record"])


def file_of(path: Path, kind: str) -> Path:
    """A run's folder stands for the policy.pt or reward.pt in it."""
    return path / f"{kind}.pt" if path.is_dir() else path


def save_tensors(path: Path, kind: str, content: dict[str, Any]) -> None:
    try:
        with written_aside(path) as scratch, scratch.open("wb") as file:
            torch.save({"format_version": FORMAT_VERSION, "kind": kind, **content}, file)
    except (OSError, RuntimeError) as error:
        cause = error if isinstance(error, OSError) else error.__context__  # torch hides a failed write.
        if not isinstance(cause, OSError):
            raise
        raise OSError(f"{path} could not be saved: {cause.strerror or cause}") from error


@contextmanager
def loaded_tensors(path: Path, kind: str, device: str | None = "cpu") -> Iterator[dict[str, Any]]:
    """Whatever goes wrong in using the content is taken for damage. With no device, tensors keep theirs."""
    if container(path) != "zip":
        raise InputError(f"{path} is an HDF5 file, not a {kind} checkpoint")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 10 * path.stat().st_size:
                raise ValueError("torch does not compress")
            if archive.testzip():  # torch ignores the checksums, and would load altered weights.
                raise ValueError("a checksum fails")
        content = torch.load(path, map_location=device, weights_only=True)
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


def _read(path: Path, kind: str, network: Network | None) -> tuple[ObsNet, TaskRecord]:
    with loaded_tensors(path, kind) as found:
        content = migrated(found) if found["format_version"] < FORMAT_VERSION else found
        record = TypeAdapter(TaskRecord).validate_json(content["record"])
        design, weights = TypeAdapter(_Design).validate_json(content["design"]), content["weights"]
        if (design.policy is None) != (kind == "reward"):
            raise ValueError("the design is another kind's")
        custom = design.architecture and design.architecture.network
        if custom and not network:
            setting = "cloning.network" if kind == "policy" else "reward.network"
            raise CustomNetworkError(
                f"{path} holds a custom network, {custom!r}: if you trust it, name it with "
                f"{setting}=<module:Class>, or in Python with load_{kind}(path, network=<Class>)"
            )
        with torch.random.fork_rng(devices=[]):  # Opening a file leaves the caller's random numbers alone.
            net = _untrained(design, record.spaces, weights, network if custom else None)
        if _shapes(net.state_dict()) != _shapes(weights):
            if custom and network:
                raise InputError(
                    f"the weights in {path} are for {custom!r}, and do not fit {name_of(network)}"
                )
            raise ValueError("the weights are another network's")
        net.load_state_dict(weights)
        if design.goal and isinstance(net, PolicyNet):
            net.goal = design.goal
            net.goal.inside(np.zeros((1, net.encoder.obs_size)))  # It must be of features that exist.
    if not _finite(weights):
        raise InputError(f"{path} holds weights that are not finite numbers")
    return net, record


def _untrained(
    design: _Design, spaces: Spaces, weights: Mapping[str, Tensor], network: Network | None
) -> ObsNet:
    if isinstance(design.policy, TableDesign):
        return Table(spaces, design.policy)
    if isinstance(design.policy, StudentDesign):
        return Student(spaces, design.policy)
    state = {
        name.removeprefix("encoder."): each for name, each in weights.items() if name.startswith("encoder.")
    }
    encoder, saved = Encoder.shaped_like(state, design.encoder, spaces), design.architecture
    assert saved
    least_size = saved.hidden * (encoder.feature_size + saved.hidden * (saved.depth - 1))
    if not network and least_size > sum(map(Tensor.numel, weights.values())):
        raise ValueError("a small file asks for a huge network")
    architecture = Architecture(saved.hidden, depth=saved.depth, activation=saved.activation, network=network)
    if design.policy is None:
        return RewardNet(encoder, architecture)
    if isinstance(design.policy, QDesign):
        return QNet(encoder, architecture, spaces.choices, design.policy, raw_image_shapes(spaces, encoder))
    return Actor(encoder, architecture, spaces.unit_size, design.policy)


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in weights.items()}


def _finite(weights: Mapping[str, Tensor]) -> bool:
    return all(tensor.isfinite().all() for tensor in weights.values())
