<mujoco model="drawer">
  <include file="room.xml"/>
  <worldbody>
    <body name="cabinet" pos="0.5 0.25 0">
      <geom type="box" size="0.12 0.1 0.005" pos="0 0 0.135" material="wood"/>
      <geom type="box" size="0.12 0.1 0.02" pos="0 0 0.02" material="wood"/>
      <geom type="box" size="0.005 0.1 0.045" pos="0.115 0 0.085" material="wood"/>
      <geom type="box" size="0.005 0.1 0.045" pos="-0.115 0 0.085" material="wood"/>
      <geom type="box" size="0.11 0.005 0.045" pos="0 0.095 0.085" material="wood"/>
      <!-- Its origin is where the knob is held. It takes 3 N to move. -->
      <body name="drawer" pos="0 -0.14 0.09">
        <joint name="slide" type="slide" axis="0 -1 0" range="0 0.16" frictionloss="3" damping="5"/>
        <geom type="capsule" fromto="0 0.035 0 0 -0.022 0" size="0.006" mass="0.02" material="orange"/>
        <geom type="sphere" pos="0 -0.03 0" size="0.014" mass="0.02" material="orange"/>
        <geom type="box" size="0.108 0.005 0.043" pos="0 0.04 -0.005" mass="0.2" material="china"/>
        <geom type="box" size="0.104 0.09 0.002" pos="0 0.135 -0.044" mass="0.1" material="blue"/>
        <geom type="box" size="0.002 0.09 0.035" pos="0.104 0.135 -0.01" mass="0.05" material="china"/>
        <geom type="box" size="0.002 0.09 0.035" pos="-0.104 0.135 -0.01" mass="0.05" material="china"/>
      </body>
    </body>
  </worldbody>
  <contact><exclude body1="cabinet" body2="drawer"/></contact>
</mujoco>
