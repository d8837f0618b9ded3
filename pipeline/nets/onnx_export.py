"""A policy as one ONNX graph, from the environment's observation to its action."""

import copy
import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn

from pipeline.data.files import written_aside
from pipeline.data.spaces import Spaces
from pipeline.data.task import TaskRecord
from pipeline.nets.models import PolicyNet
from pipeline.nets.student import Student

OUTPUT = "action"
MEMORY, NEXT_MEMORY = "memory", "next_memory"


class _EndToEnd(nn.Module):
    def __init__(self, net: PolicyNet, record: TaskRecord) -> None:
        super().__init__()
        self.net, self._spaces = copy.deepcopy(net), record.spaces

    def forward(self, *parts: Tensor) -> tuple[Tensor, ...]:
        """Any memory follows the observation's parts, and the action."""
        spaces, encoder = self._spaces, self.net.encoder
        obs = dict(zip(spaces.obs_shapes, parts, strict=False))
        memory = parts[len(obs) :]
        images = [obs[key].reshape(-1, *spaces.obs_shapes[key]) for key in spaces.images]
        columns = [column.to(_number_type(spaces)) for column in spaces.columns(obs, torch.arange)]
        numbers = torch.cat(columns, 1) if columns else images[0].flatten(1)[:, :0].float()
        if spaces.origin:
            numbers = (numbers - torch.tensor(spaces.origin, dtype=torch.float64)).float()
        if encoder.vision:
            numbers = torch.cat([numbers, encoder.vision.forward(numbers, images)], 1)
        if encoder.history > 1:
            numbers = numbers.reshape(-1, encoder.history, encoder.obs_size).flip(1).flatten(1)
        if isinstance(self.net, Student):  # Its `plan` keeps the memory inside, which a graph cannot.
            unit, after = self.net.step(numbers, images, memory[0] if memory else numbers[:, :0])
            plans, memory = unit[:, None], (after,) if memory else ()
        else:
            plans = self.net.plan(numbers, images)
        if spaces.choices:
            actions = plans.argmax(2) + int(spaces.action_low[0])
        else:
            if spaces.targets:  # Such a policy plans one step.
                plans = spaces.with_targets(plans[:, 0].clone(), numbers)[:, None]
            low, high = torch.tensor([spaces.action_low, spaces.action_high])
            actions = low + (plans + 1) / 2 * (high - low)
        steps = [plans.shape[1]] if plans.shape[1] > 1 else []
        return actions.reshape(plans.shape[0], *steps, *spaces.action_shape), *memory


def _number_type(spaces: Spaces) -> torch.dtype:
    """Single precision would blur numbers that lie far from 0."""
    return torch.float64 if spaces.origin else torch.float32


def _input_name(key: str) -> str:
    """A graph cannot use one name twice."""
    return f"observation.{key}" if key == OUTPUT else key


def write_onnx(
    path: Path, net: PolicyNet, record: TaskRecord
) -> tuple[dict[str, tuple[int, ...]], list[str]]:
    """Returns its inputs, with their shapes for one observation, and its outputs. See docs/exporting.md."""
    spaces, history = record.spaces, net.encoder.history
    leading = (2, history) if history > 1 else (2,)
    examples = tuple(
        torch.zeros(*leading, *shape, dtype=torch.uint8 if key in spaces.images else _number_type(spaces))
        for key, shape in spaces.obs_shapes.items()
    )
    inputs, outputs = {_input_name(key): shape for key, shape in spaces.obs_shapes.items()}, [OUTPUT]
    if isinstance(net, Student) and net.memory_size:
        examples += (torch.zeros(2, net.memory_size),)
        inputs[MEMORY], outputs = (net.memory_size,), [OUTPUT, NEXT_MEMORY]
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It warns of each absent torchvision operator.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _EndToEnd(net, record).eval(),
            examples,
            dynamic_shapes={"parts": tuple({0: batch} for _ in examples)},
            verbose=False,
        )
    assert program
    graph = program.model.graph
    inner = [*graph.initializers.values()]
    for node in graph.all_nodes():
        node.metadata_props.clear()  # They hold stack traces, with this machine's paths.
        inner += node.outputs
    for value in inner:  # An observation may be called `view` or `add`, as these are. No key has a slash.
        value.name = f"/{value.name}"
    for value, name in zip((*graph.inputs, *graph.outputs), (*inputs, *outputs), strict=True):
        value.name = name
    program.model.metadata_props["record"] = json.dumps(asdict(record))
    with written_aside(path) as scratch:
        scratch.write_bytes(program.model_proto.SerializeToString())
    return inputs, outputs
