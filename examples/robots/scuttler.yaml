# A robot of your own needs only a model and this file: ./run train examples/robots/scuttler.yaml
total_steps: 200000
env:
  model: scuttler.xml
  keyframe: stand
  frame_skip: 6
  action_scale: 0.8
  max_episode_steps: 300
  reset_noise: {position: 0.005, velocity: 0.05}
  observations:
    - {read: joint_position, of: &legs [front_left, front_right, back_left, back_right]}
    - {read: joint_velocity, of: *legs}
    - {read: body_position, of: shell, axes: z}
    - {read: body_orientation, of: shell}
    - {read: sensor, of: [gyro, speed]}
  rewards:
    - {read: body_position, of: shell, axes: x, as: rate}
    - {read: action, as: square, weight: -0.01}
  terminations:
    - {read: body_up, of: shell, axes: z, range: [0.5, .inf]}
algo:
  name: trpo
