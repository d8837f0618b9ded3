"""Images as other tools store them, in image files or video. They are decoded on demand."""

import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from math import inf
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.files import UnusableArray, damage_named
from pipeline.data.frames import Frames

DEPTH = "is a depth map, and only images of 8 bits a channel are supported"
KEYFRAME_EVERY = 2  # As in LeRobot, whose training reads frames at random.
AddImages: TypeAlias = Callable[[Array], None]
_SIGNATURES = b"\xff\xd8\xff", b"\x89PNG"
_SLACK = 1e-3  # s. Times are stored in single precision.


def is_encoded(row: Any) -> bool:
    return isinstance(row, bytes | np.ndarray) and bytes(row[:4]).startswith(_SIGNATURES)


def decoded(count: int, files: Callable[[int, int], Iterable[Any]], path: Path, bgr: bool = False) -> Frames:
    """`files` gives the bytes of the images from a start up to a stop. With `bgr`, red and blue swap."""

    def decode(file: Any) -> Array:
        image = Image.open(io.BytesIO(file), formats=["JPEG", "PNG", "TIFF"])
        if image.mode.startswith(("I", "F")):
            raise UnusableArray(path, "an image", DEPTH)
        if image.mode == "L":
            return np.asarray(image)
        return np.asarray(image.convert("RGB"))[..., :: -1 if bgr else 1]

    def read(start: int, stop: int) -> Array:
        with damage_named(path):
            return np.stack([decode(file) for file in files(start, stop)])

    return Frames((count, *read(0, 1).shape[1:]), read)


def video_frames(path: Path, times: Array, begins: float = 0.0, ends: float = inf) -> Frames:
    """The frame nearest to each of these rising times, counted from `begins`, and never one from outside."""
    import av  # Slow to import.

    too_short = InputError(f"{path} has too few frames for the {len(times)} rows that begin at {begins:g} s")
    if begins + times[-1] > ends - _SLACK:
        raise too_short

    def read(start: int, stop: int) -> Array:
        wanted, images = begins + times[start:stop], []
        with damage_named(path), path.open("rb") as raw, av.open(raw, "r", "mp4") as file:
            stream = file.streams.video[0]
            first, *colours = stream.codec_context.format.components  # type: ignore[union-attr]
            if first.bits > 8 and not colours:
                raise UnusableArray(path, "the video", DEPTH)
            reach = 0.5 / float(stream.average_rate or 1) + _SLACK
            file.seek(int(wanted[0] * av.time_base))
            frames = (frame for frame in file.decode(stream) if frame.time > begins - _SLACK)
            for time, frame in zip(wanted, _nearest(frames, wanted, ends - _SLACK), strict=True):
                if frame is None or abs(frame.time - time) > reach:
                    raise too_short
                images.append(frame.to_ndarray(format="rgb24"))
        return np.stack(images)

    return Frames((len(times), *read(0, 1).shape[1:]), read)


def _nearest(frames: Iterator[Any], times: Array, ends: float) -> Iterator[Any]:
    best, coming = None, next(frames, None)
    for time in times:
        while coming and coming.time < ends and (not best or abs(coming.time - time) < abs(best.time - time)):
            best, coming = coming, next(frames, None)
        yield best


@contextmanager
def writing_video(path: Path, size: tuple[int, ...], rate: Fraction, crf: int) -> Iterator[AddImages]:
    """Yield a function that appends RGB images of this height and width. With `crf` 0, H.264 is lossless."""
    import av

    # Converting to YUV rounds, whatever the compression.
    codec, pixels = ("libx264", "yuv420p") if crf else ("libx264rgb", "rgb24")
    options = {"crf": str(crf), "g": str(KEYFRAME_EVERY), "bf": "0", "preset": "veryfast"}
    with av.open(path, "w", "mp4") as file:
        stream: Any = file.add_stream(codec, rate, options)
        stream.pix_fmt, (stream.height, stream.width) = pixels, size
        numbers = itertools.count()

        def add(images: Array) -> None:
            for image in images:
                frame = av.VideoFrame.from_ndarray(image, "rgb24")
                frame.pts = next(numbers)
                file.mux(stream.encode(frame))

        yield add
        file.mux(stream.encode())
