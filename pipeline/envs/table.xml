<!-- What the tasks at the table share: solver settings, light, materials and the table. -->
<mujoco model="panda at a table">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast" tolerance="1e-6"/>
  <!-- User data: the seven joint targets, and one number for the task. -->
  <size nuserdata="8" memory="4M"/>
  <statistic center="0.45 0 0.2" extent="1"/>

  <visual>
    <global azimuth="-135" elevation="-22" offwidth="1280" offheight="960"/>
    <headlight ambient="0.42 0.42 0.42" diffuse="0.3 0.3 0.3" specular="0 0 0"/>
    <quality shadowsize="2048"/>
  </visual>

  <default>
    <geom solref="0.01 1"/>
    <default class="looks">
      <geom contype="0" conaffinity="0" mass="0" group="1"/>
    </default>
  </default>

  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.93 0.95 0.98" rgb2="0.62 0.69 0.78" width="32" height="192"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.8 0.83 0.87" rgb2="0.78 0.81 0.85" width="64" height="64"/>
    <material name="floor" texture="tiles" texrepeat="1.5 1.5" texuniform="true" emission="0.25"/>
    <material name="worktop" rgba="0.36 0.41 0.47 1" specular="0.1"/>
    <material name="wood" rgba="0.82 0.62 0.38 1" specular="0.1"/>
    <material name="target" rgba="0.15 0.72 0.4 1" specular="0.3"/>
    <material name="china" rgba="0.97 0.96 0.93 1" specular="0.6" shininess="0.8"/>
    <material name="blue glaze" rgba="0.15 0.36 0.72 1" specular="0.6" shininess="0.8"/>
    <material name="glass" rgba="0.8 0.92 1 0.22" specular="0.8" shininess="0.9"/>
    <material name="sweets" rgba="1 0.42 0.05 1" specular="0.4" emission="0.3"/>
  </asset>

  <worldbody>
    <light pos="0.9 0.5 2" dir="-0.25 -0.25 -1" diffuse="0.5 0.49 0.46" cutoff="50"/>
    <light directional="true" dir="-0.3 -1 -0.6" diffuse="0.25 0.25 0.27" castshadow="false"/>
    <camera name="front" pos="1.12 0.62 0.6" xyaxes="-0.69 0.72 0 -0.33 -0.32 0.89" fovy="41"/>
    <geom name="floor" type="plane" pos="0 0 -0.75" size="0 0 1" material="floor" priority="2"/>
    <geom name="table" type="box" pos="0.4 0 -0.03" size="0.62 0.7 0.03" material="worktop" priority="2"/>
    <geom class="looks" type="box" pos="0.4 0 -0.405" size="0.58 0.66 0.345" material="wood"/>
  </worldbody>
</mujoco>
