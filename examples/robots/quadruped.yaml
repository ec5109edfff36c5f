# A quadruped that trots at the commanded speed, on any floor and through pushes.
total_steps: 4.9e6
env:
  model: quadruped.xml
  keyframe: home
  frame_skip: 4                 # 50 actions a second
  max_episode_steps: 500
  reset_noise: {position: 0.02, velocity: 0.1}
  actions: [{of: "*", scale: 0.5, clip: 3}]
  commands:                     # forward and sideways in m/s, and yaw rate in rad/s
    twist: {uniform: [[-1.5, 1.5], [-0.8, 0.8], [-1.2, 1.2]], every: [3, 8], zero: [0.2, 0.4, 0.4]}
  signals:
    velocity: {read: body_velocity, of: trunk, frame: trunk}
    spin: {read: body_angular_velocity, of: trunk, frame: trunk}
    up: {read: body_up, of: world, frame: trunk}
    joints: {read: joint_position, of: "*_joint", relative_to: start}
    feet: {read: site_height, of: [FR, FL, RR, RL]}
    speed_error: norm(velocity[0:2] - twist[0:2])
    turn_error: abs(spin[2] - twist[2])
    # The policy is never asked for over 0.5 m/s more at once, or a reversal could roll it over.
    aim: "[clip(twist[0:2], velocity[0:2] - 0.5, velocity[0:2] + 0.5), twist[2]]"
    # A 2 Hz clock lifts the diagonal pairs of feet in turn, and stops when there is nowhere to go.
    clock: "(norm(twist) > 0.05) * [sin(4 * pi * time), cos(4 * pi * time)]"
    lift: "0.06 * max([1, -1, -1, 1] * clock[0], 0)"
  events:
    - {set: geom_friction, of: floor, uniform: [0.4, 1]}
    - {add: body_mass, of: trunk, uniform: [-1, 1]}
    - {add: joint_velocity, of: root, axes: [x, y], uniform: [-0.5, 0.5], every: [2, 6]}
  observations:
    - {value: velocity, noise: 0.1}
    - {value: spin, noise: 0.05}
    - {value: up, noise: 0.05}
    - {value: joints, noise: 0.03}
    - {read: joint_velocity, of: "*_joint", noise: 1.5}
    - {value: action}
    - {value: aim}
    - {value: clock}
    - {name: errors, value: "[speed_error, turn_error]", only: critic}
    - {value: feet, only: critic}
  rewards:
    - {name: speed, value: exp(-speed_error / 0.4), weight: 3}
    - {name: turn, value: exp(-turn_error / 0.3), weight: 4}
    - {name: gait, value: exp(-sum((feet - 0.022 - lift)^2) / 0.002), weight: 1.5}
    - {name: pose, value: exp(-sum(joints^2)), weight: 0.5}
    - {name: narrow, value: "max([1, -1, 1, -1] * joints[0::3], 0)^2", weight: -4}
    - {name: tilt, value: "up[0:2]^2", weight: -5}
    - {name: bounce, value: "velocity[2]^2", weight: -0.5}
    - {name: wobble, value: "spin[0:2]^2", weight: -0.05}
    - {name: jerk, value: (action - previous(action))^2, weight: -0.1}
  reward_floor: 0
  termination_reward: -80
  info:
    - {name: speed_error2, value: speed_error^2}
    - {name: turn_error2, value: turn_error^2}
  terminations:
    - {value: "up[2] < 0.5"}
    - {read: body_height, of: trunk, range: [0.15, .inf]}
sampler: {envs: 64, batch_steps: 6144, spike_shrinkage: 0, correlation_steps: 0}
policy:
  {initial_log_std: -1, final_log_std: -2.2, log_std_spread: null, input_weight_scale: 1, cancel_drift: false}
value_function: {hidden: [128, 128], activation: relu, epochs: 5, minibatch: 512}
algo:
  name: trpo
  discount: 0.96
  gae_lambda: 0.65
  max_kl: 0.1
  fit_value_first: false
  decay_floor: 0.03
  cg_damping: 0.2
  cg_iterations: 30
  cg_max_curvature: null
  saturation_penalty: 0
  fisher_stride: 2
evaluation: {every: 50}
