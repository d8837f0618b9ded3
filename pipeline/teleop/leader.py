"""A leader arm, through LeRobot's teleoperator interface."""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.common.errors import InputError
from pipeline.common.settings import UserPath
from pipeline.teleop.device import Device, Posture, Reader, Reading

_GRIPPER = "gripper.pos"


@dataclass(frozen=True)
class LeaderArm(Device):
    """LeRobot pins versions of torch and av that this project cannot use, so it runs in another process."""

    type: str
    port: str
    id: str | None
    python: UserPath | None

    source = "leader arm"
    legend = (("Leader arm", "the robot follows it"),)
    moves_joints = True

    @contextmanager
    def connect(self) -> Iterator[Reader]:
        python = self.python or Path(sys.executable)
        bridge = Path(__file__).with_name("leader_bridge.py")
        command = [str(python), str(bridge), json.dumps([self.type, self.port, self.id])]
        try:
            # Its own session keeps Ctrl-C away until the last episode is saved.
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise InputError(f"cannot run demonstrator.python={python}: {error.strerror}") from error
        with process:
            assert process.stdin and process.stdout
            lines = process.stdout
            latest = json.loads(lines.readline() or '{"error": "its process ended"}')

            def follow() -> None:
                nonlocal latest
                for line in lines:
                    latest = json.loads(line)
                latest = {"error": latest.get("error", "its process ended")}

            threading.Thread(target=follow, daemon=True).start()
            try:
                if problem := latest.get("error"):
                    advice = ". Give demonstrator.python=<a Python that has LeRobot>" * (
                        "No module" in problem
                    )
                    raise InputError(f"cannot open the leader arm: {problem}{advice}")
                yield lambda: _reading(latest)
            finally:
                process.stdin.close()


def _reading(message: dict[str, Any]) -> Reading:
    if "error" in message:
        return Reading(fault=f"The leader arm is lost: {message['error']}")
    action = message["action"]
    joints = np.array([value for key, value in action.items() if key != _GRIPPER])
    # LeRobot's gripper runs from 0 (closed) to 100, and a joint that is not in degrees from -100 to 100.
    scaled = np.radians(joints) if message["degrees"] else joints / 100
    return Reading(posture=Posture(scaled, message["degrees"], action.get(_GRIPPER, 0) / 50 - 1))
