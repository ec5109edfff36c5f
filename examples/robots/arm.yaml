# An arm from a URDF, which moves its hand to a commanded point and holds it there.
total_steps: 1e6
env:
  model: arm.urdf
  floor: true
  actuators: [{of: "*", type: position, kp: 60, kv: 5}]
  pose:
    - {of: shoulder, position: 0.4}
    - {of: elbow, position: 1.4}
    - {of: wrist, position: 0.2}
  frame_skip: 10
  max_episode_steps: 150
  actions: [{of: "*", scale: 0.7, clip: 3, delay: [0, 0.02]}]
  commands:
    goal: {uniform: [[0.2, 0.5], [-0.3, 0.3], [0.1, 0.45]], every: 1}
  signals:
    hand: {read: body_position, of: hand}
    hand_velocity: {read: body_velocity, of: hand}
    distance: norm(goal - hand)
    # True in the last step of each goal.
    deadline: cos(2 * pi * time) > 0.999
  events:
    - {scale: body_mass, of: [forearm, palm], uniform: [0.8, 1.2]}
    - {scale: actuator_kp, uniform: [0.9, 1.1]}
  observations:
    - {read: joint_position, noise: 0.002}
    - {read: joint_velocity, noise: 0.05}
    - {value: goal}
    - {name: offset, value: goal - hand}
    - {value: action}
  rewards:
    - {name: near, value: sqrt(distance + 0.001), weight: -3}
    - {name: jerk, value: (action - previous(action))^2, weight: -0.02}
  # TRPO only logs these. docs/constraints.md shows how to limit them.
  costs:
    - {name: fast, value: norm(hand_velocity) > 1}
    - {name: effort, read: actuator_force, as: square, weight: 0.001}
  info:
    - {name: goals, value: deadline}
    - {name: reached, value: deadline * (distance < 0.02)}
sampler: {envs: 16, batch_steps: 4096, spike_shrinkage: 0}
policy: {initial_log_std: -1, final_log_std: -3, input_weight_scale: 0.5}
value_function: {epochs: 4, minibatch: 256}
algo:
  name: trpo
  discount: 0.9
  gae_lambda: 0.8
  value_target_lambda: 0.9
  max_kl: 0.05
  decay_floor: 0.3
