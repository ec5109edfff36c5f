<!-- A four-joint arm, 0.7 m long. Like any URDF it has no actuators; arm.yaml adds them. -->
<robot name="arm">
  <link name="base">
    <collision><origin xyz="0 0 0.04"/><geometry><cylinder radius="0.07" length="0.08"/></geometry></collision>
  </link>
  <link name="turret">
    <inertial><mass value="1"/><inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><sphere radius="0.05"/></geometry></collision>
  </link>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.15"/><mass value="0.8"/>
      <inertia ixx="0.006" iyy="0.006" izz="0.0003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 0.15"/><geometry><cylinder radius="0.025" length="0.28"/></geometry></collision>
  </link>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.14"/><mass value="0.5"/>
      <inertia ixx="0.0035" iyy="0.0035" izz="0.0003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 0.14"/><geometry><cylinder radius="0.02" length="0.26"/></geometry></collision>
  </link>
  <link name="palm">
    <inertial>
      <origin xyz="0 0 0.06"/><mass value="0.2"/>
      <inertia ixx="0.0004" iyy="0.0004" izz="0.0003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 0.06"/><geometry><cylinder radius="0.015" length="0.1"/></geometry></collision>
  </link>
  <link name="hand">
    <collision><geometry><sphere radius="0.015"/></geometry></collision>
  </link>

  <joint name="waist" type="revolute">
    <parent link="base"/><child link="turret"/><origin xyz="0 0 0.14"/><axis xyz="0 0 1"/>
    <limit lower="-2" upper="2" effort="20" velocity="5"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="turret"/><child link="upper_arm"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="1.7" effort="20" velocity="5"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0 0 0.3"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="2.6" effort="15" velocity="5"/>
  </joint>
  <joint name="wrist" type="revolute">
    <parent link="forearm"/><child link="palm"/><origin xyz="0 0 0.28"/><axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="1.5" effort="5" velocity="5"/>
  </joint>
  <joint name="mount" type="fixed">
    <parent link="palm"/><child link="hand"/><origin xyz="0 0 0.12"/>
  </joint>
</robot>
