"""Scenes for tests: the tutorial's, the examples, and a small arm of our own."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from pipeline.data.task import TaskChoice

ROOT = Path(__file__).parents[1]
TUTORIAL = (ROOT / "docs/your_scene.md").read_text(encoding="utf-8")
STACK_XML, STACK_YAML, STACK_SUCCESS = re.findall(r"^```(?:xml|yaml)\n(.*?)^```", TUTORIAL, re.S | re.M)
SO101 = ROOT.parent / "shared/data/so101"
# Three motors on slides and a wrist, with a gripper whose larger control closes it.
GANTRY = """
<mujoco>
  <default><geom size="0.01" mass="0.3"/></default>
  <worldbody>
    <body name="foot">
      <body pos="0.45 0 0.25">
        <joint name="x" type="slide" axis="1 0 0" range="-0.3 0.3"/>
        <joint name="y" type="slide" axis="0 1 0" range="-0.3 0.3"/>
        <joint name="z" type="slide" axis="0 0 1" range="-0.2 0.2"/>
        <geom/>
        <body>
          <joint name="wrist" axis="0 0 1" armature="0.01"/>
          <geom/>
          <site name="tip" pos="0 0 -0.06" euler="180 0 0"/>
          <body pos="0 0.04 -0.06">
            <joint name="left" type="slide" axis="0 -1 0" range="0 0.035" damping="50" armature="1"/>
            <geom type="box" size="0.01 0.004 0.012"/>
          </body>
          <body pos="0 -0.04 -0.06">
            <joint name="right" type="slide" axis="0 1 0" range="0 0.035" damping="50" armature="1"/>
            <geom type="box" size="0.01 0.004 0.012"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality><joint joint1="left" joint2="right" solref="0.01 1"/></equality>
  <actuator>
    <motor joint="x" ctrlrange="-1 1" gear="80"/>
    <position name="jaws" joint="left" kp="1500" ctrlrange="0 0.035"/>
  </actuator>
</mujoco>
"""


def scene_task(file, **settings):
    return TaskChoice(None, None, None, None, {}, file=Path(file), **settings).resolve()


def write_stack(folder, yaml=STACK_YAML, xml=STACK_XML):
    (folder / "stack.xml").write_text(xml, encoding="utf-8")
    (folder / "stack.yaml").write_text(yaml, encoding="utf-8")
    return folder / "stack.yaml"


def offline_menagerie(folder, monkeypatch):
    """Menagerie's layout, filled with other copies of its models, so that nothing is downloaded."""
    pytest.importorskip("mujoco_menagerie")
    if not (ogbench := find_spec("ogbench")) or not SO101.exists():
        pytest.skip("this needs ogbench's UR5e, and the SO-101 in ../shared/data")
    root = folder / "menagerie"
    (root / "robotstudio_so101").mkdir(parents=True)
    (root / "robotstudio_so101/assets").symlink_to(SO101 / "assets")
    (root / "robotstudio_so101/so101.xml").symlink_to(SO101 / "so101_new_calib.xml")
    for name in ("universal_robots_ur5e", "robotiq_2f85"):
        (root / name).symlink_to(Path(ogbench.origin).parent / "manipspace/descriptions" / name)
    monkeypatch.setenv("MENAGERIE_ROOT", str(root))
