<!-- What the examples share: a table whose top is at z = 0, light and materials. -->
<mujoco>
  <visual><headlight ambient="0.42 0.42 0.42" diffuse="0.3 0.3 0.3" specular="0 0 0"/></visual>
  <default><geom solref="0.01 1"/></default>
  <asset>
    <material name="floor" rgba="0.8 0.83 0.87 1" emission="0.25"/>
    <material name="worktop" rgba="0.36 0.41 0.47 1" specular="0.1"/>
    <material name="wood" rgba="0.82 0.62 0.38 1" specular="0.1"/>
    <material name="china" rgba="0.97 0.96 0.93 1" specular="0.6" shininess="0.8"/>
    <material name="blue" rgba="0.15 0.36 0.72 1" specular="0.6" shininess="0.8"/>
    <material name="orange" rgba="1 0.36 0.08 1" specular="0.4" emission="0.15"/>
  </asset>
  <worldbody>
    <light pos="0.9 -0.5 2" dir="-0.25 0.25 -1" diffuse="0.5 0.49 0.46" cutoff="50"/>
    <light directional="true" dir="-0.3 1 -0.6" diffuse="0.25 0.25 0.27" castshadow="false"/>
    <geom name="floor" type="plane" pos="0 0 -0.75" size="0 0 1" material="floor"/>
    <geom name="table" type="box" pos="0.4 0 -0.03" size="0.62 0.7 0.03" material="worktop"/>
    <geom type="box" pos="0.4 0 -0.405" size="0.58 0.66 0.345" material="wood" contype="0" conaffinity="0"/>
  </worldbody>
</mujoco>
