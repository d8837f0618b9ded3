<mujoco model="peg in hole">
  <include file="room.xml"/>
  <worldbody>
    <!-- 24 mm across, with square edges. Its origin is the middle of its lower end. -->
    <body name="peg" pos="0.5 0 0.1">
      <freejoint/>
      <geom type="cylinder" size="0.012 0.05" pos="0 0 0.05" mass="0.1" friction="0.4" material="orange"/>
    </body>
    <!-- Eight boxes around a hole that is 26 mm across and 40 mm deep, with no chamfer. -->
    <body name="hole" pos="0.5 0 0.01">
      <geom type="box" size="0.06 0.06 0.005" pos="0 0 -0.005" material="wood"/>
      <replicate count="8" euler="0 0 45">
        <geom type="box" size="0.011 0.0145 0.02" pos="0.024 0 0.02" friction="0.4" material="china"/>
      </replicate>
    </body>
  </worldbody>
</mujoco>
