# The interface of Keel 0.1. Options are listed with their defaults. The keys inside a robot's lists
# are all in ../fixtures/format-1-robot/config.yaml.
commands:
  train: [--help, --out]
  resume: [--help]
  sweep: [--help, --jobs, --out, --seeds]
  eval: [--device, --episodes, --help, --json, --stochastic, --video]
  export: [--header, --help, --onnx]
  plot: [--help, --metric, --out]
  watch: [--episodes, --help]
  memcheck: [--help, --json, --repeats, --warm-up]
  check: [--help]
  list: [--help, --options]
options:
  Every run: {seed: '1', device: cpu, threads: auto, total_steps: '1000000', sampler.envs: '8', sampler.batch_steps: '2048',
    sampler.normalize_observations: 'true', sampler.normalize_rewards: 'true', sampler.reward_discount: '0.99',
    sampler.episode_steps: '0', evaluation.every: '10', evaluation.episodes: '10', evaluation.stop_at_return: empty,
    checkpoint.every: '50', checkpoint.keep: '3', memory.check: assert}
  'algo.name: trpo': {algo.discount: '0.99', algo.gae_lambda: '0.95', algo.center_advantages: 'true',
    algo.entropy_bonus: '0', algo.max_kl: '0.01', algo.decay_steps: '0', algo.decay_floor: '0.1',
    algo.cg_iterations: '15', algo.cg_damping: '0.1', algo.cg_tolerance: '1.0e-06', algo.fisher: auto,
    algo.fisher_stride: '1', algo.line_search_trials: '10', algo.line_search_shrink: '0.8'}
  'algo.name: vpg': {algo.discount: '0.99', algo.gae_lambda: '0.95', algo.center_advantages: 'true',
    algo.entropy_bonus: '0', algo.learning_rate: '0.003', algo.max_gradient_norm: empty, algo.decay_steps: '0',
    algo.decay_floor: '0.1'}
  'algo.name: npg': {algo.discount: '0.99', algo.gae_lambda: '0.95', algo.center_advantages: 'true',
    algo.entropy_bonus: '0', algo.max_kl: '0.01', algo.decay_steps: '0', algo.decay_floor: '0.1',
    algo.cg_iterations: '15', algo.cg_damping: '0.1', algo.cg_tolerance: '1.0e-06', algo.fisher: auto,
    algo.fisher_stride: '1'}
  'algo.name: ppo': {algo.discount: '0.99', algo.gae_lambda: '0.95', algo.center_advantages: 'true',
    algo.entropy_bonus: '0', algo.clip: '0.2', algo.learning_rate: '3.0e-04', algo.max_gradient_norm: '0.5',
    algo.decay_steps: '0', algo.decay_floor: '0.1', algo.epochs: '10', algo.minibatch: '128'}
  'policy.type: mlp': {policy.hidden: '[64, 64]', policy.activation: tanh, policy.initial_log_std: '-0.5',
    policy.state_dependent_std: 'false'}
  'value_function.type: mlp': {value_function.hidden: '[64, 64]', value_function.activation: tanh,
    value_function.learning_rate: '0.001', value_function.max_gradient_norm: empty, value_function.decay_steps: '0',
    value_function.decay_floor: '0.1', value_function.epochs: '10', value_function.minibatch: '128'}
  'value_function.type: linear': {value_function.ridge: '1.0e-05'}
  'value_function.type: zero': {}
  'env.name: InvertedPendulum-v5': {env.max_episode_steps: '1000', env.reset_noise_scale: '0.01'}
  'env.name: InvertedDoublePendulum-v5': {env.max_episode_steps: '1000', env.healthy_reward: '10',
    env.reset_noise_scale: '0.1'}
  'env.name: Reacher-v5': {env.max_episode_steps: '50', env.reward_dist_weight: '1', env.reward_control_weight: '1'}
  'env.name: Pusher-v5': {env.max_episode_steps: '100', env.reward_near_weight: '0.5', env.reward_dist_weight: '1',
    env.reward_control_weight: '0.1'}
  'env.name: Swimmer-v5': {env.max_episode_steps: '1000', env.forward_reward_weight: '1', env.ctrl_cost_weight: '1.0e-04',
    env.reset_noise_scale: '0.1', env.exclude_current_positions_from_observation: 'true'}
  'env.name: Hopper-v5': {env.max_episode_steps: '1000', env.forward_reward_weight: '1', env.ctrl_cost_weight: '0.001',
    env.reset_noise_scale: '0.005', env.exclude_current_positions_from_observation: 'true', env.healthy_reward: '1',
    env.terminate_when_unhealthy: 'true', env.healthy_z_range: '[0.7, .inf]', env.healthy_angle_range: '[-0.2,
      0.2]', env.healthy_state_range: '[-100, 100]'}
  'env.name: Walker2d-v5': {env.max_episode_steps: '1000', env.forward_reward_weight: '1', env.ctrl_cost_weight: '0.001',
    env.reset_noise_scale: '0.005', env.exclude_current_positions_from_observation: 'true', env.healthy_reward: '1',
    env.terminate_when_unhealthy: 'true', env.healthy_z_range: '[0.8, 2]', env.healthy_angle_range: '[-1,
      1]'}
  'env.name: HalfCheetah-v5': {env.max_episode_steps: '1000', env.forward_reward_weight: '1', env.ctrl_cost_weight: '0.1',
    env.reset_noise_scale: '0.1', env.exclude_current_positions_from_observation: 'true'}
  'env.name: Ant-v5': {env.max_episode_steps: '1000', env.forward_reward_weight: '1', env.ctrl_cost_weight: '0.5',
    env.reset_noise_scale: '0.1', env.exclude_current_positions_from_observation: 'true', env.healthy_reward: '1',
    env.terminate_when_unhealthy: 'true', env.healthy_z_range: '[0.2, 1]', env.contact_cost_weight: '5.0e-04',
    env.contact_force_range: '[-1, 1]', env.include_cfrc_ext_in_observation: 'true'}
  'env.name: Humanoid-v5': {env.max_episode_steps: '1000', env.forward_reward_weight: '1.25', env.healthy_reward: '5',
    env.terminate_when_unhealthy: 'true', env.healthy_z_range: '[1, 2]', env.ctrl_cost_weight: '0.1',
    env.reset_noise_scale: '0.01', env.exclude_current_positions_from_observation: 'true', env.contact_cost_weight: '5.0e-07',
    env.contact_cost_range: '[-.inf, 10]', env.include_cinert_in_observation: 'true', env.include_cvel_in_observation: 'true',
    env.include_qfrc_actuator_in_observation: 'true', env.include_cfrc_ext_in_observation: 'true'}
  'env.name: HumanoidStandup-v5': {env.max_episode_steps: '1000', env.uph_cost_weight: '1', env.ctrl_cost_weight: '0.1',
    env.reset_noise_scale: '0.01', env.exclude_current_positions_from_observation: 'true', env.impact_cost_weight: '5.0e-07',
    env.impact_cost_range: '[-.inf, 10]', env.include_cinert_in_observation: 'true', env.include_cvel_in_observation: 'true',
    env.include_qfrc_actuator_in_observation: 'true', env.include_cfrc_ext_in_observation: 'true'}
  'env.name: CartPole-v1': {env.max_episode_steps: '500', env.sutton_barto_reward: 'false'}
  'env.name: Pendulum-v1': {env.max_episode_steps: '200', env.g: '10'}
  'env.name: robot': {env.max_episode_steps: '1000', env.model: empty, env.model_checksum: '0', env.frame_skip: '5',
    env.keyframe: empty, env.action_scale: '1', env.reset_noise.position: '0.01', env.reset_noise.velocity: '0.01',
    env.observations: '[]', env.rewards: '[]', env.terminations: '[]'}
columns:
  trpo: [epoch, steps, seconds, return_mean, episode_length_mean, eval_return, kl, memory_allocated,
    memory_peak, rss, episodes, divergences, improvement, entropy, cg_residual, cg_iterations, cg_non_positive,
    backtracks, rejected, explained_variance, value_loss, policy_seconds, value_seconds, refused,
    sample_seconds, update_seconds, eval_seconds]
  vpg: [epoch, steps, seconds, return_mean, episode_length_mean, eval_return, kl, memory_allocated,
    memory_peak, rss, episodes, divergences, improvement, entropy, explained_variance, value_loss,
    policy_seconds, value_seconds, refused, sample_seconds, update_seconds, eval_seconds]
  npg: [epoch, steps, seconds, return_mean, episode_length_mean, eval_return, kl, memory_allocated,
    memory_peak, rss, episodes, divergences, improvement, entropy, cg_residual, cg_iterations, cg_non_positive,
    backtracks, rejected, explained_variance, value_loss, policy_seconds, value_seconds, refused,
    sample_seconds, update_seconds, eval_seconds]
  ppo: [epoch, steps, seconds, return_mean, episode_length_mean, eval_return, kl, memory_allocated,
    memory_peak, rss, episodes, divergences, improvement, entropy, explained_variance, value_loss,
    policy_seconds, value_seconds, refused, sample_seconds, update_seconds, eval_seconds]
eval_json: [return_mean, return_std, length_mean, episodes]
memcheck_json:
  report: [leak, device, heap_tracked, parts]
  part: [name, leak, tensor_bytes, heap_bytes, sites]
  parts: [environment, policy, sampler, value_function, update, evaluation, epoch]
statuses: {done: 0, failed: 1, bad_input: 2, memory_grew: 3, interrupted: 130}
headers: [keel/algos/advantages.h, keel/algos/algorithm.h, keel/algos/fisher.h, keel/algos/surrogate.h,
  keel/core/actor.h, keel/core/batch.h, keel/core/collectives.h, keel/core/errors.h, keel/core/metrics.h,
  keel/core/network.h, keel/core/options.h, keel/core/random.h, keel/core/setting.h, keel/core/spaces.h,
  keel/core/state.h, keel/core/thread_pool.h, keel/envs/checker.h, keel/envs/environment.h, keel/experiments/config.h,
  keel/experiments/launch.h, keel/experiments/registry.h, keel/experiments/trainer.h, keel/memory/gtest.h,
  keel/memory/guard.h, keel/memory/leak_finder.h, keel/memory/probe.h, keel/nn/distribution.h, keel/nn/mlp.h,
  keel/optimizers/adam.h, keel/optimizers/conjugate_gradients.h, keel/optimizers/hessian_vector_product.h,
  keel/optimizers/minibatches.h, keel/optimizers/schedule.h, keel/optimizers/trust_region.h, keel/policies/policy.h,
  keel/samplers/evaluation.h, keel/samplers/sampler_options.h, keel/tensors/context.h, keel/value_functions/value_function.h]
