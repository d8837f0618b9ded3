"""A gamepad, through SDL's database of controllers, which gives every make the same layout."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np

from pipeline.common.errors import InputError
from pipeline.teleop import keys
from pipeline.teleop.device import DeadZone, Device, Reader, Reading, past_dead_zone

# SDL needs a video driver to read events, but the window is not its own. The viewer has a copy of SDL too.
_SDL_SETTINGS = {"SDL_VIDEODRIVER": "dummy", "SDL_NO_SIGNAL_HANDLERS": "1", "PYGAME_HIDE_SUPPORT_PROMPT": "1"}
_FULL_DEFLECTION = 32767
_BUTTON_KEYS = {
    "A": keys.GRIPPER_KEY,
    "LEFTSHOULDER": keys.SLOW_KEY,
    "START": keys.KEEP_KEY,
    "X": keys.DISCARD_KEY,
    "Y": keys.RETRY_KEY,
    "BACK": keys.UNDO_KEY,
    "B": keys.PAUSE_KEY,
}


@dataclass(frozen=True)
class Gamepad(Device):
    dead_zone: DeadZone

    source = "gamepad"
    legend = (
        ("Left stick", "move across the table"),
        ("RT / LT", "up / down"),
        ("Right stick", "tip"),
        ("D-pad", "turn left / right"),
        ("Pad A, LB", "gripper, slowly"),
        ("Start, X, Y", "keep, discard, retry"),
        ("Back, B", "undo, pause"),
    )

    @contextmanager
    def connect(self) -> Iterator[Reader]:
        pygame = start_sdl()
        try:
            if not (pad := _first_pad(pygame)):
                raise InputError("no gamepad is connected to this machine: plug one in, or use the keyboard")

            def read() -> Reading:
                nonlocal pad
                pygame.event.clear()  # Pumps the events, which updates the axes and buttons.
                if not (pad and pad.attached()):
                    pad = _first_pad(pygame)
                return self._read(pygame, pad) if pad else Reading(fault="The gamepad is unplugged.")

            yield read
        finally:
            pygame._sdl2.controller.quit()
            pygame.quit()

    def _read(self, pygame: Any, pad: Any) -> Reading:
        def axis(name: str) -> float:
            return float(pad.get_axis(getattr(pygame, f"CONTROLLER_AXIS_{name}")) / _FULL_DEFLECTION)

        def button(name: str) -> bool:
            return bool(pad.get_button(getattr(pygame, f"CONTROLLER_BUTTON_{name}")))

        # A stick's y grows towards its holder, as the world's x does.
        shift = axis("LEFTY"), axis("LEFTX"), axis("TRIGGERRIGHT") - axis("TRIGGERLEFT")
        turn = -axis("RIGHTX"), axis("RIGHTY"), button("DPAD_LEFT") - button("DPAD_RIGHT")
        return Reading(
            past_dead_zone(np.array([*shift, *turn]), self.dead_zone),
            frozenset(key for name, key in _BUTTON_KEYS.items() if button(name)),
        )


def start_sdl() -> Any:
    """pygame, ready to read controllers with no window of its own."""
    os.environ["SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS"] = "1"
    with patch.dict(os.environ, _SDL_SETTINGS):
        try:
            import pygame
            from pygame._sdl2 import controller
        except ImportError as error:
            raise InputError("a gamepad needs pygame-ce: pip install pygame-ce") from error
        pygame.display.init()
        pygame.joystick.init()
        controller.init()
    return pygame


def _first_pad(pygame: Any) -> Any:
    controller = pygame._sdl2.controller
    indices = filter(controller.is_controller, range(pygame.joystick.get_count()))
    return next(map(controller.Controller, indices), None)
