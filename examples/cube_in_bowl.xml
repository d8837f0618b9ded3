<mujoco model="cube in bowl">
  <include file="room.xml"/>
  <worldbody>
    <body name="cube" pos="0.21 -0.06 0.0125">
      <freejoint/>
      <geom type="box" size="0.0125 0.0125 0.0125" mass="0.02" material="orange"/>
    </body>
    <!-- MuJoCo collides convex shapes only, so the wall is a ring of boxes. -->
    <body name="bowl" pos="0.2 0.08 0">
      <geom type="box" size="0.028 0.028 0.002" pos="0 0 0.002" group="3"/>
      <geom type="cylinder" size="0.037 0.002" pos="0 0 0.002" material="china" contype="0" conaffinity="0"/>
      <replicate count="12" euler="0 0 30">
        <geom type="box" size="0.002 0.0135 0.016" pos="0.042 0 0.015" euler="0 25 0" material="blue"/>
      </replicate>
    </body>
  </worldbody>
</mujoco>
