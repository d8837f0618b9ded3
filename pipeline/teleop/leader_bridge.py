"""Print a LeRobot teleoperator's readings as lines of JSON, until standard input closes.

This runs in LeRobot's own Python environment, so it imports nothing of this project.
"""

import dataclasses
import json
import os
import pkgutil
import sys
import threading
from contextlib import suppress
from importlib import import_module
from typing import Any

_PERIOD = 0.02  # s


def _teleoperator(kind: str, port: str, name: str | None) -> tuple[Any, bool]:
    """The teleoperator, and whether it reports degrees."""
    library = import_module("lerobot.teleoperators")
    # A type is registered when its module is imported, and each module has dependencies of its own.
    for module in pkgutil.iter_modules(library.__path__, f"{library.__name__}."):
        if "leader" in module.name:
            with suppress(ImportError):
                import_module(module.name)
    if kind not in (known := library.TeleoperatorConfig.get_known_choices()):
        raise ValueError(f"demonstrator.type should be one of {', '.join(sorted(known))}")
    degrees = any(field.name == "use_degrees" for field in dataclasses.fields(known[kind]))
    config = known[kind](port=port, id=name, **({"use_degrees": True} if degrees else {}))
    return library.make_teleoperator_from_config(config), degrees


def _main() -> None:
    lines = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What LeRobot prints must not pass for a reading.
    closed = threading.Event()

    def watch_input() -> None:
        os.read(0, 1)
        closed.set()

    try:
        leader, degrees = _teleoperator(*json.loads(sys.argv[1]))
        leader.connect(calibrate=False)
        try:
            if not leader.is_calibrated:
                raise ValueError(
                    "it is not calibrated: run lerobot-calibrate, and give its id as demonstrator.id"
                )
            threading.Thread(target=watch_input, daemon=True).start()
            while not closed.wait(_PERIOD):
                action = {key: float(value) for key, value in leader.get_action().items()}
                print(json.dumps({"action": action, "degrees": degrees}), file=lines, flush=True)
        finally:
            leader.disconnect()
    except Exception as error:  # Drivers fail in many ways.
        with suppress(OSError):
            print(json.dumps({"error": " ".join(str(error).split()) or repr(error)}), file=lines, flush=True)


if __name__ == "__main__":
    _main()
