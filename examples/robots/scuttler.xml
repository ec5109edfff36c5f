<!-- A free-floating box on four one-joint legs, driven by position servos. -->
<mujoco model="scuttler">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <statistic extent="0.8" center="0 0 0.1"/>

  <default>
    <joint axis="0 1 0" range="-1 1" damping="0.05" armature="0.002"/>
    <geom conaffinity="0" rgba="0.2 0.45 0.7 1"/>
    <position kp="3" ctrlrange="-0.9 0.9" forcerange="-2 2"/>
    <default class="leg">
      <geom type="capsule" fromto="0 0 0 0 0 -0.1" size="0.015" rgba="0.9 0.6 0.1 1"/>
    </default>
  </default>

  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="64" height="64"
             rgb1="0.85 0.85 0.85" rgb2="0.7 0.7 0.7"/>
    <material name="tiles" texture="tiles" texrepeat="4 4" texuniform="true"/>
  </asset>

  <worldbody>
    <light pos="0 0 3" dir="0 0 -1" directional="true"/>
    <geom type="plane" size="0 0 1" conaffinity="1" material="tiles" rgba="1 1 1 1"/>
    <body name="shell" pos="0 0 0.12">
      <freejoint name="base"/>
      <geom type="box" size="0.14 0.07 0.02" mass="1"/>
      <site name="imu"/>
      <body pos="0.12 0.09 0"><joint name="front_left"/><geom class="leg"/></body>
      <body pos="0.12 -0.09 0"><joint name="front_right"/><geom class="leg"/></body>
      <body pos="-0.12 0.09 0"><joint name="back_left"/><geom class="leg"/></body>
      <body pos="-0.12 -0.09 0"><joint name="back_right"/><geom class="leg"/></body>
    </body>
  </worldbody>

  <actuator>
    <position joint="front_left"/>
    <position joint="front_right"/>
    <position joint="back_left"/>
    <position joint="back_right"/>
  </actuator>

  <sensor>
    <gyro name="gyro" site="imu"/>
    <velocimeter name="speed" site="imu"/>
  </sensor>

  <keyframe>
    <key name="stand" qpos="0 0 0.115 1 0 0 0 -0.2 -0.2 0.2 0.2" ctrl="-0.2 -0.2 0.2 0.2"/>
  </keyframe>
</mujoco>
