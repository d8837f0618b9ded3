"""All that changes in a training job, as tensors and plain values, and back into a job built the same way.

Every attribute is taken unless it is known not to change, so a new learner resumes exactly without any code
of its own. A class may list more in `unchanging`, and may define `resumed()`.
"""

import json
from collections import deque
from dataclasses import is_dataclass
from inspect import isroutine
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.envs.rollout import Rollout

_SEEN = ("seen", None)


def capture(value: Any, seen: set[int] | None = None) -> tuple[str, Any]:
    """A kind and its content. Tensors are shared with the job, not copied."""
    seen = set() if seen is None else seen
    if isinstance(value, np.generic):
        return "plain", value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return "plain", value
    if isinstance(value, Tensor):
        return "tensor", value.detach()
    if isinstance(value, np.ndarray):
        return "array", torch.from_numpy(np.require(value, requirements=["C", "W"]))
    if isinstance(value, np.random.Generator):
        return "generator", json.dumps(value.bit_generator.state)
    if isinstance(value, list | tuple | deque):
        return "tuple" if isinstance(value, tuple) else "list", [capture(item, seen) for item in value]
    if isinstance(value, dict):
        return "dict", {key: capture(item, seen) for key, item in value.items()}
    if id(value) in seen:
        return _SEEN
    seen.add(id(value))
    if isinstance(value, nn.Module):
        return "module", dict(value.state_dict())
    if isinstance(value, Rollout):
        return "rollout", capture(value.position())
    if isroutine(value) or (is_dataclass(value) and value.__dataclass_params__.frozen):  # type: ignore[union-attr]
        return _SEEN
    names = [name for name in vars(value) if name not in getattr(value, "unchanging", ())]
    return "object", {name: capture(getattr(value, name), seen) for name in names}


def restore(value: Any, saved: tuple[str, Any], device: str) -> Any:
    """`value` as it was captured: in place where that can be, since others may hold views of it."""
    kind, content = saved
    if kind == "plain":
        return content
    if kind == "tensor":
        if not isinstance(value, Tensor) or value.shape != content.shape:
            return content.to(value.device if isinstance(value, Tensor) and value.numel() else device)
        value.detach().copy_(content)
    elif kind == "array":
        if not isinstance(value, np.ndarray) or value.shape != content.shape:
            return content.numpy()
        value[...] = content.numpy()
    elif kind == "generator":
        value.bit_generator.state = json.loads(content)
    elif kind in ("list", "tuple"):
        olds = value if value is not None and len(value) == len(content) else [None] * len(content)
        items = [restore(old, item, device) for old, item in zip(olds, content, strict=True)]
        if isinstance(value, deque):
            return deque(items, value.maxlen)
        return getattr(value, "_make", tuple if kind == "tuple" else list)(items)
    elif kind == "dict":
        return {key: restore((value or {}).get(key), item, device) for key, item in content.items()}
    elif kind == "module":
        value.load_state_dict(content)
    elif kind == "rollout":
        value.return_to(restore(None, content, device))
    elif kind == "object":
        for name, item in content.items():
            vars(value)[name] = restore(vars(value).get(name), item, device)
        getattr(value, "resumed", lambda: None)()
    return value
