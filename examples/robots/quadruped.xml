<!-- A 12.4 kg quadruped with 21 cm thighs and calves, and three position servos in each leg.
     Only its feet collide, which is enough for walking and is fast. -->
<mujoco model="quadruped">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <statistic extent="0.8" center="0 0 0.2"/>
  <visual>
    <global azimuth="125" elevation="-15"/>
    <headlight ambient="0.35 0.35 0.35"/>
  </visual>

  <default>
    <joint axis="0 1 0" damping="0.6" armature="0.01"/>
    <geom type="capsule" contype="0" conaffinity="0" rgba="0.25 0.27 0.3 1"/>
    <site pos="0 0 -0.21"/>
    <position kp="35" inheritrange="1" forcerange="-25 25"/>
    <default class="hip">
      <joint axis="1 0 0" range="-0.8 0.8"/>
      <geom type="cylinder" size="0.045 0.025" zaxis="1 0 0" mass="0.65"/>
    </default>
    <default class="motor">
      <geom type="cylinder" size="0.045 0.025" zaxis="0 1 0" mass="0.75"/>
    </default>
    <default class="thigh">
      <joint range="-0.7 2.6"/>
      <geom fromto="0 0 0 0 0 -0.21" size="0.018" mass="0.2" rgba="0.9 0.6 0.1 1"/>
    </default>
    <default class="calf">
      <joint range="-2.7 -0.7"/>
      <geom fromto="0 0 0 0 0 -0.21" size="0.011" mass="0.15"/>
    </default>
    <default class="foot">
      <geom type="sphere" pos="0 0 -0.21" size="0.022" mass="0.05" conaffinity="1"/>
    </default>
  </default>

  <asset>
    <texture type="skybox" builtin="flat" rgb1="1 1 1" rgb2="1 1 1" width="8" height="8"/>
    <texture name="tiles" type="2d" builtin="checker" width="64" height="64"
             rgb1="0.85 0.85 0.85" rgb2="0.72 0.72 0.72"/>
    <material name="tiles" texture="tiles" texrepeat="3 3" texuniform="true"/>
  </asset>

  <worldbody>
    <light pos="0.5 -0.5 3" dir="-0.15 0.15 -1" cutoff="60" diffuse="0.4 0.4 0.4" mode="trackcom"/>
    <!-- With the higher priority, the floor's friction is the one that counts. -->
    <geom name="floor" type="plane" size="0 0 1" contype="1" priority="1" friction="0.8"
          material="tiles" rgba="1 1 1 1"/>
    <body name="trunk" pos="0 0 0.45">
      <freejoint name="root"/>
      <geom type="box" size="0.19 0.065 0.05" mass="5.2" rgba="0.2 0.45 0.7 1"/>
      <geom type="box" size="0.025 0.04 0.03" pos="0.215 0 0.03" mass="0"/>
      <body name="FR_hip" pos="0.19 -0.05 0">
        <joint name="FR_hip_joint" class="hip"/>
        <geom class="hip"/>
        <body name="FR_thigh" pos="0 -0.08 0">
          <joint name="FR_thigh_joint" class="thigh"/>
          <geom class="motor"/>
          <geom class="thigh"/>
          <body name="FR_calf" pos="0 0 -0.21">
            <joint name="FR_calf_joint" class="calf"/>
            <geom class="calf"/>
            <geom name="FR" class="foot"/>
            <site name="FR"/>
          </body>
        </body>
      </body>
      <body name="FL_hip" pos="0.19 0.05 0">
        <joint name="FL_hip_joint" class="hip"/>
        <geom class="hip"/>
        <body name="FL_thigh" pos="0 0.08 0">
          <joint name="FL_thigh_joint" class="thigh"/>
          <geom class="motor"/>
          <geom class="thigh"/>
          <body name="FL_calf" pos="0 0 -0.21">
            <joint name="FL_calf_joint" class="calf"/>
            <geom class="calf"/>
            <geom name="FL" class="foot"/>
            <site name="FL"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.19 -0.05 0">
        <joint name="RR_hip_joint" class="hip"/>
        <geom class="hip"/>
        <body name="RR_thigh" pos="0 -0.08 0">
          <joint name="RR_thigh_joint" class="thigh"/>
          <geom class="motor"/>
          <geom class="thigh"/>
          <body name="RR_calf" pos="0 0 -0.21">
            <joint name="RR_calf_joint" class="calf"/>
            <geom class="calf"/>
            <geom name="RR" class="foot"/>
            <site name="RR"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.19 0.05 0">
        <joint name="RL_hip_joint" class="hip"/>
        <geom class="hip"/>
        <body name="RL_thigh" pos="0 0.08 0">
          <joint name="RL_thigh_joint" class="thigh"/>
          <geom class="motor"/>
          <geom class="thigh"/>
          <body name="RL_calf" pos="0 0 -0.21">
            <joint name="RL_calf_joint" class="calf"/>
            <geom class="calf"/>
            <geom name="RL" class="foot"/>
            <site name="RL"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="FR_hip" joint="FR_hip_joint"/>
    <position name="FR_thigh" joint="FR_thigh_joint"/>
    <position name="FR_calf" joint="FR_calf_joint"/>
    <position name="FL_hip" joint="FL_hip_joint"/>
    <position name="FL_thigh" joint="FL_thigh_joint"/>
    <position name="FL_calf" joint="FL_calf_joint"/>
    <position name="RR_hip" joint="RR_hip_joint"/>
    <position name="RR_thigh" joint="RR_thigh_joint"/>
    <position name="RR_calf" joint="RR_calf_joint"/>
    <position name="RL_hip" joint="RL_hip_joint"/>
    <position name="RL_thigh" joint="RL_thigh_joint"/>
    <position name="RL_calf" joint="RL_calf_joint"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.295 1 0 0 0  0 0.86 -1.72  0 0.86 -1.72  0 0.86 -1.72  0 0.86 -1.72"
         ctrl="0 0.86 -1.72  0 0.86 -1.72  0 0.86 -1.72  0 0.86 -1.72"/>
  </keyframe>
</mujoco>
