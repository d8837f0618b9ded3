"""Draw an episode by playing its actions again from its seed.

Run as a program, this is the child process of `pipeline.reports.video`.
"""

import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import cast

import av
import gymnasium
import mujoco
import numpy as np
from gymnasium.vector import SyncVectorEnv

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.files import written_aside
from pipeline.envs.rods import as_geom
from pipeline.envs.task import TaskEnvs, make, without_cameras
from pipeline.reports.video import NO_VIDEO, Shot

_MOST_FRAMES_PER_SECOND = 30
_USUAL_CONTROL_RATE = 30  # For an environment that names none.
_MILLISECOND = Fraction(1, 1000)


def frames(shot: Shot) -> Iterator[tuple[float, Array]]:
    """Pairs of a time in seconds and an RGB image. The first and the last state are always drawn."""
    with _camera(shot) as (envs, draw):
        rate = envs.record.control_rate or _USUAL_CONTROL_RATE
        stride = int(np.ceil(rate / _MOST_FRAMES_PER_SECOND))
        envs.vector.reset(seed=shot.seed)
        started = time.perf_counter()
        yield 0.0, draw()
        for step, action in enumerate(shot.actions, 1):
            envs.vector.step(action.reshape(envs.vector.action_space.shape or ()))
            allowed = (shot.drawing_seconds or np.inf) * step / len(shot.actions)
            if step == len(shot.actions) or (step % stride == 0 and time.perf_counter() - started < allowed):
                yield step / rate, draw()


@contextmanager
def _camera(shot: Shot) -> Iterator[tuple[TaskEnvs, Callable[[], Array]]]:
    envs = make(without_cameras(shot.task), 1, threads=1)
    if simulation := envs.simulation:
        model, data = simulation.model, mujoco.MjData(simulation.model)
        if shot.drawing_seconds:  # Shadows and smoothed edges take most of a frame's time on a CPU.
            model.vis.quality.shadowsize = model.vis.quality.offsamples = 0
        with mujoco.Renderer(model, shot.height, shot.width) as renderer:

            def draw() -> Array:
                mujoco.mj_setState(
                    model, data, simulation.batch.state[0], mujoco.mjtState.mjSTATE_INTEGRATION
                )
                mujoco.mj_fwdPosition(model, data)
                renderer.update_scene(data, "front")
                for rod in envs.entry.view.marks(model, data) if envs.entry.view else ():
                    as_geom(rod, renderer.scene.geoms[renderer.scene.ngeom])
                    renderer.scene.ngeom += 1
                return np.asarray(renderer.render())

            yield envs, draw
        return
    if "rgb_array" not in envs.vector.metadata.get("render_modes", ()):
        raise InputError(f"{shot.task.id} cannot draw itself")
    envs = make(replace(shot.task, kwargs=shot.task.kwargs | {"render_mode": "rgb_array"}), 1)
    with closing(envs.vector):
        _follow_the_robot(envs)
        yield envs, lambda: np.asarray(envs.vector.render())[0]


def _follow_the_robot(envs: TaskEnvs) -> None:
    """Gymnasium's walkers leave its default, fixed view. Their models have a camera that tracks them."""
    with suppress(AttributeError, KeyError):
        (renderer,) = cast(SyncVectorEnv, envs.vector).get_attr("mujoco_renderer")
        if renderer.camera_id == -1:
            renderer.camera_id = renderer.model.camera("track").id


def _write_mp4(path: Path, first: tuple[float, Array], rest: Iterator[tuple[float, Array]]) -> None:
    with written_aside(path) as scratch, av.open(scratch, "w", "mp4", {"movflags": "faststart"}) as file:
        # What every browser plays: H.264 in 4:2:0, which needs even sides.
        stream = file.add_stream("libx264", options={"preset": "veryfast", "crf": "22", "bf": "0"})
        stream.height, stream.width = (side - side % 2 for side in first[1].shape[:2])
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", _MILLISECOND
        for seconds, image in chain([first], rest):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = round(seconds / _MILLISECOND), _MILLISECOND
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def _main() -> None:
    shot, path = pickle.load(sys.stdin.buffer)  # From our parent process, never from a file.
    first = None
    try:
        timed_frames = frames(shot)
        first = next(timed_frames)
        _write_mp4(path, first, timed_frames)
    except Exception as error:
        # Each GL library fails in its own way, but always before the first frame.
        if first is None and not isinstance(error, InputError | gymnasium.error.DependencyNotInstalled):
            raise
        print(NO_VIDEO, *str(error).split() or [type(error).__name__])
        sys.exit(1)


if __name__ == "__main__":
    _main()
