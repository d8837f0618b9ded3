"""The gamepad and the SpaceMouse, through their real libraries, on simulated hardware."""

import ctypes
import struct
import sys
from collections import deque
from pathlib import Path

import numpy as np
import pytest

from pipeline.common.errors import InputError
from pipeline.teleop.gamepad import Gamepad, start_sdl
from pipeline.teleop.keys import FULL_SPEED, SLOW_SPEED, KeyMap
from pipeline.teleop.spacemouse import SpaceMouse
from pipeline.teleop.teleoperator import Teleoperator

LEFT_X, LEFT_Y, RIGHT_X, RIGHT_Y, LEFT_TRIGGER, RIGHT_TRIGGER = range(6)
BUTTON_A, BUTTON_START, LEFT_SHOULDER, DPAD_LEFT = 0, 6, 9, 13


class VirtualPad:
    """SDL's own virtual controller, attached inside the copy of SDL that pygame loaded."""

    def __init__(self, library):
        self._sdl = ctypes.CDLL(str(library))
        self._sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
        self.plug_in()

    def plug_in(self):
        self._index = self._sdl.SDL_JoystickAttachVirtual(1, 6, 15, 0)
        self._joystick = ctypes.c_void_p(self._sdl.SDL_JoystickOpen(self._index))
        for trigger in (LEFT_TRIGGER, RIGHT_TRIGGER):
            self.move(trigger, -1)

    def unplug(self):
        self._sdl.SDL_JoystickDetachVirtual(self._index)

    def move(self, axis, share):
        self._sdl.SDL_JoystickSetVirtualAxis(self._joystick, axis, ctypes.c_int16(int(32767 * share)))

    def push(self, button):
        self._sdl.SDL_JoystickSetVirtualButton(self._joystick, button, 1)


@pytest.fixture
def pad():
    pygame = pytest.importorskip("pygame")
    libraries = list(Path(pygame.__file__).parents[1].glob("pygame_ce.libs/libSDL2-2*"))
    if not libraries:
        pytest.skip("pygame-ce's own SDL is found only in its Linux wheel")
    if start_sdl().joystick.get_count():
        pytest.skip("a real controller is connected")
    virtual = VirtualPad(libraries[0])
    yield virtual
    virtual.unplug()


def action_for(reading):
    person = Teleoperator("device", KeyMap(turns=True, gripper=True))
    person.controls = reading
    return person.act({})[0]


@pytest.mark.parametrize(
    ("axis", "share", "moved", "sign"),
    [
        (LEFT_Y, -1, 0, -1),
        (LEFT_X, 1, 1, 1),
        (RIGHT_TRIGGER, 1, 2, 1),
        (LEFT_TRIGGER, 1, 2, -1),
        (RIGHT_X, -1, 3, 1),
        (RIGHT_Y, 1, 4, 1),
    ],
)
def test_each_gamepad_axis_drives_one_of_the_hand(pad, axis, share, moved, sign):
    with Gamepad(dead_zone=0.15).connect() as read:
        pad.move(axis, share)
        assert action_for(read())[:6] == pytest.approx(sign * FULL_SPEED * np.eye(6)[moved], abs=1e-3)


def test_gamepad_dead_zone_buttons_and_unplugging(pad):
    with Gamepad(dead_zone=0.15).connect() as read:
        pad.move(LEFT_X, 0.1)
        assert not read().twist.any()
        for button in (BUTTON_A, BUTTON_START, LEFT_SHOULDER, DPAD_LEFT):
            pad.push(button)
        assert "Enter" in read().keys
        assert action_for(read()) == pytest.approx([0, 0, 0, 0, 0, SLOW_SPEED, 1])
        pad.unplug()
        unplugged = read()
        assert "unplugged" in unplugged.fault and not unplugged.twist.any() and not unplugged.keys
        pad.plug_in()
        pad.move(LEFT_X, 1)
        assert read().twist[1] == 1


def test_no_gamepad_is_one_line(pad):
    pad.unplug()
    with pytest.raises(InputError, match="no gamepad is connected"), Gamepad(dead_zone=0.15).connect():
        pass


class VirtualSpaceMouse:
    """A SpaceMouse Compact as hidapi presents it: a queue of raw reports."""

    vendor_id, product_id = 0x256F, 0xC635
    product_string = manufacturer_string = serial_number = release_number = None

    def __init__(self, unplugged_error):
        self.reports, self.plugged_in, self._unplugged_error = deque(), True, unplugged_error

    def deflect(self, right=0, near=0, down=0, about_right=0, about_near=0, about_down=0):
        self.reports.append(struct.pack("<B3h", 1, right, near, down))
        self.reports.append(struct.pack("<B3h", 2, about_right, about_near, about_down))

    def read(self, size):
        if not self.plugged_in:
            raise self._unplugged_error("gone")
        return self.reports.popleft() if self.reports else b""

    def find(self):
        return [self] if self.plugged_in else []

    def open(self, *_):
        """Like `close` and `set_nonblocking`, this has no hardware to act on."""

    close = set_nonblocking = open


@pytest.fixture
def mouse(monkeypatch):
    api = pytest.importorskip("pyspacemouse.api")
    virtual = VirtualSpaceMouse(pytest.importorskip("easyhid").HIDException)
    monkeypatch.setattr(api, "Enumeration", lambda: virtual)
    return virtual


@pytest.mark.parametrize(
    ("deflection", "moved", "sign"),
    [
        ("near", 0, 1),
        ("right", 1, 1),
        ("down", 2, -1),
        ("about_near", 3, 1),
        ("about_right", 4, 1),
        ("about_down", 5, -1),
    ],
)
def test_the_hand_follows_the_cap(mouse, deflection, moved, sign):
    with SpaceMouse(dead_zone=0.1).connect() as read:
        mouse.deflect(**{deflection: 350})
        assert action_for(read())[:6] == pytest.approx(sign * FULL_SPEED * np.eye(6)[moved])


def test_spacemouse_backlog_buttons_and_unplugging(mouse, capsys):
    with SpaceMouse(dead_zone=0.1).connect() as read:
        for right in (350, 200, 20):
            mouse.deflect(right=right)
        mouse.reports.append(bytes([3, 0b01, 0]))
        assert action_for(read()).tolist() == [0, 0, 0, 0, 0, 0, 1]
        mouse.deflect(right=350)
        assert read().twist.any()
        mouse.plugged_in = False
        assert "unplugged" in read().fault and not read().twist.any()
    with pytest.raises(InputError, match="cannot open a SpaceMouse"), SpaceMouse(dead_zone=0.1).connect():
        pass
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("device", "module"), [(Gamepad, "pygame"), (SpaceMouse, "pyspacemouse")])
def test_a_missing_library_is_named(monkeypatch, device, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"pip install {module}"), device(dead_zone=0.1).connect():
        pass
