<mujoco>
  <asset><mesh name="tip" file="../../hand/meshes/tip.obj"/></asset>
  <worldbody>
    <body><joint name="knuckle" damping="0.1" armature="0.01"/><geom type="mesh" mesh="tip"/></body>
  </worldbody>
  <actuator><motor joint="knuckle" gear="0.1" ctrlrange="-1 1"/></actuator>
</mujoco>
