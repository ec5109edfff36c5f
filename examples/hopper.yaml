# Hopper-v5, described in YAML alone. Point env.model at Gymnasium's hopper.xml:
#   ./run train examples/hopper.yaml env.model=PATH/hopper.xml
env:
  model: hopper.xml
  frame_skip: 4
  reset_noise: {position: 0.005, velocity: 0.005}
  observations:
    - {read: joint_position, of: [rootz, rooty, thigh_joint, leg_joint, foot_joint]}
    - {read: joint_velocity, clip: [-10, 10]}
  rewards:
    - {read: joint_position, of: rootx, as: rate}
    - {read: healthy}
    - {read: action, as: square, weight: -0.001}
  terminations:
    - {read: joint_position, of: rootz, range: [0.7, .inf]}
    - {read: joint_position, of: rooty, range: [-0.2, 0.2]}
    - {read: joint_position, of: [thigh_joint, leg_joint, foot_joint], range: [-100, 100]}
    - {read: joint_velocity, range: [-100, 100]}
algo:
  name: trpo
