"""Bring a policy.pt or reward.pt of format version 1 or 2 to the current version."""

import json
import re
from typing import Any


def migrated(content: dict[str, Any]) -> dict[str, Any]:
    """Those versions had only MLPs with two hidden ReLU layers, under `head`. Version 1 had no design."""
    old, weights = json.loads(content.get("design", "{}")), content["weights"]
    policy = old.get("policy", {"kind": "actor"})
    is_table = policy["kind"] == "table"
    design = {
        "encoder": {"history": old.get("history", 1)},
        "architecture": None if is_table else {"hidden": len(weights["head.0.weight"])},
        "policy": policy if content["kind"] == "policy" else None,
    }
    # A Q network's layer normalisation is now a module of its own, between the linear layers.
    modules_per_layer = 3 if policy["kind"] == "q" else 2

    def renamed(name: str) -> str:
        name = re.sub(r"^head\.(\d)", lambda found: f"net.{int(found[1]) // 2 * modules_per_layer}", name)
        return name.replace("encoder.eyes.", "encoder.vision.").replace("encoder.end_", "encoder.close_")

    return content | {
        "design": json.dumps(design),
        "weights": {renamed(name): tensor for name, tensor in weights.items()},
    }
