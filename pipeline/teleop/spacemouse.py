"""A 3Dconnexion SpaceMouse, through PySpaceMouse."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.common.errors import InputError
from pipeline.teleop import keys
from pipeline.teleop.device import DeadZone, Device, Reader, Reading, past_dead_zone

_MOST_REPORTS = 64  # As many as the system queues.


@dataclass(frozen=True)
class SpaceMouse(Device):
    dead_zone: DeadZone

    source = "spacemouse"
    legend = (("Cap", "move and turn"), ("Buttons", "1: gripper, 2: slowly"))

    @contextmanager
    def connect(self) -> Iterator[Reader]:
        try:
            import pyspacemouse  # type: ignore[import-untyped, unused-ignore]
        except ImportError as error:
            raise InputError("a SpaceMouse needs pyspacemouse: pip install pyspacemouse") from error
        try:
            with redirect_stdout(io.StringIO()):  # It announces what it finds.
                mouse = pyspacemouse.open(axis_convention=pyspacemouse.AxisConvention.HID_Z_UP)
        except RuntimeError as error:
            raise InputError(
                f"cannot open a SpaceMouse on this machine, which needs hidapi and access to it: {error}"
            ) from error
        with mouse:
            yield lambda: self._read(mouse)

    def _read(self, mouse: Any) -> Reading:
        from easyhid import HIDException  # type: ignore[import-untyped, unused-ignore]

        try:
            # A read takes one report. Those left in the queue would make the hand lag.
            state = mouse.read()
            for _ in range(_MOST_REPORTS):
                stamp = state.t
                if (state := mouse.read()).t == stamp:
                    break
        except HIDException:
            return Reading(fault="The SpaceMouse is unplugged. The keyboard still works.")
        # The cap's x points right and its y away. The world's x points at the person and its y right.
        twist = np.array([-state.y, state.x, state.z, -state.pitch, state.roll, state.yaw])
        buttons = zip((keys.GRIPPER_KEY, keys.SLOW_KEY), state.buttons, strict=False)
        return Reading(past_dead_zone(twist, self.dead_zone), frozenset(key for key, down in buttons if down))
