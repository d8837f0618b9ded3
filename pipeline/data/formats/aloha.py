"""ALOHA and ACT: one HDF5 file for each episode."""

from pipeline.data.formats.inventory import Arrays
from pipeline.data.formats.source import Source, imported


def recognises(file: Arrays) -> bool:
    return file.is_group("observations") and "action" in file


def read(file: Arrays) -> Source:
    obs = file.observations("observations", bgr=True)  # OpenCV wrote its JPEGs, and took red for blue.
    # Mobile ALOHA keeps the base's speeds apart, and ACT appends them to the arms' targets.
    actions = file.actions(*(name for name in ("action", "base_action") if name in file))
    return Source("ALOHA", [imported(obs, actions)])
