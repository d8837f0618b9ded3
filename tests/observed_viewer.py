"""`python -m pipeline`, which also writes what the viewer shows into screen.json, for a test to read."""

import json
from itertools import count
from pathlib import Path

from pipeline.cli.main import main
from pipeline.viewer.control_loop import ControlLoop

plain_tick, ticks = ControlLoop.tick, count()


def observed_tick(loop):
    before = loop.frame
    plain_tick(loop)
    if loop.frame is before:
        return
    frame, scene = loop.frame, loop.activity.scene
    text = "\n".join(message.text for message in (frame.status.headline, *frame.status.lines))
    screen = {"text": text, "tick": next(ticks), "moving": bool(frame.status.action[:3].any())}
    if frame.target is not None and scene.landmarks.target_site is None:
        screen["to_target"] = (frame.target - scene._env.data.site(scene.landmarks.tool_site).xpos).tolist()
    Path("screen.partial").write_text(json.dumps(screen))
    Path("screen.partial").replace("screen.json")


if __name__ == "__main__":
    ControlLoop.tick = observed_tick
    main()
