"""A scene's cameras: its own, or two that frame the workspace."""

import re

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.envs.cameras import Camera
from pipeline.envs.robots.robot import HAND

VIDEO_CAMERA = "front"
_TOWARDS_CAMERA = np.array([0.68, -0.55, 0.48])
_FOVY = 41.0


def add_video_camera(spec: mujoco.MjSpec) -> bool:
    """Unless the scene has one. Says whether it was added."""
    if spec.camera(VIDEO_CAMERA):
        return False
    spec.worldbody.add_camera(name=VIDEO_CAMERA, fovy=_FOVY)
    return True


def frame_workspace(model: mujoco.MjModel, points: Array, margin: float, move_camera: bool) -> None:
    """Centre the viewer, and the camera that was added, on these points."""
    centre = (points.min(0) + points.max(0)) / 2
    radius = np.linalg.norm(points - centre, axis=1).max() + margin
    model.stat.center, model.stat.extent = centre, 2.5 * radius
    if move_camera:
        back = _TOWARDS_CAMERA / np.linalg.norm(_TOWARDS_CAMERA)
        right = np.cross((0, 0, 1), back) / np.hypot(*back[:2])
        camera = model.camera(VIDEO_CAMERA)
        camera.pos = centre + back * radius / np.tan(np.radians(_FOVY / 2))
        mujoco.mju_mat2Quat(camera.quat, np.c_[right, np.cross(back, right), back].ravel())


def observed_cameras(
    model: mujoco.MjModel, added: bool, hand_rotation: Array, size: float
) -> dict[str, Camera]:
    """`added` says that the video camera is not the scene's own."""
    cameras = [model.camera(index) for index in range(model.ncam)]
    own = [camera for camera in cameras if not (added and camera.name == VIDEO_CAMERA)]
    found = {
        re.sub(r"\W", "_", camera.name or f"camera{camera.id}") + "_image": Camera(
            (0, 0, 0), (0, 0, -1), (0, 1, 0), float(camera.fovy[0]), ("camera", camera.id)
        )
        for camera in own or cameras
    }
    if not own:  # Beside the hand, where no finger is in the way, looking just past the fingertips.
        side = np.array([0, -1, 0] if abs(hand_rotation[0, 1]) > abs(hand_rotation[1, 1]) else [1, 0, 0])
        in_world = np.array([0.13 * (side + np.array([0, 0, 1])), (0, 0, -0.05), side])
        place, target, up = (size * in_world @ hand_rotation).tolist()
        found["wrist_image"] = Camera(place, target, up, 70, ("site", HAND))
    return found
