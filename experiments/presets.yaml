# Settings tuned for one algorithm on one task. They replace the defaults, and yield to all else.
# Unless one has a `final_log_std`, the noise's level is learned.
# Those with `scale_actions: false` were tuned in the task's own units of action.

# Beneath each of an algorithm's presets: fixed values, where the defaults adapt to the task.
fixed:
  trpo: &fixed_trpo
    sampler: {envs: 8, batch_steps: 4096, correlation_steps: 0}
    policy: &fixed_policy {initial_log_std: -0.5, log_std_spread: null, input_weight_scale: 1, cancel_drift: false}
    value_function: {hidden: &narrow [64, 64], epochs: 5}
    algo:
      <<: &fixed_algo {discount: 0.99, gae_lambda: 0.95, entropy_bonus: 0, saturation_penalty: 0}
      max_kl: 0.02
      decay_floor: 0.1
      cg_iterations: 15
      cg_damping: 0.1
      cg_max_curvature: null
  npg: *fixed_trpo
  vpg: &fixed_vpg
    sampler: {envs: 8, correlation_steps: 0}
    policy: *fixed_policy
    value_function: {hidden: *narrow}
    algo: *fixed_algo
  ppo: *fixed_vpg
  cpo: *fixed_vpg
  trpo_lagrangian: *fixed_vpg

trpo:
  # Once the poles stay up, advantages are mostly noise. Short episodes and the entropy bonus keep
  # the policy meeting the states that it must recover from. A linear policy also does well from
  # start states that it has rarely seen.
  InvertedDoublePendulum-v5: &pendulum
    total_steps: 196608
    sampler: {envs: 16, batch_steps: 2048, episode_steps: 200, spike_shrinkage: 0}
    policy: {hidden: []}
    value_function: {hidden: [32, 32], epochs: 10}
    algo: {fit_value_first: false, entropy_bonus: 0.09, max_kl: 0.05, decay_floor: 0.03}
    evaluation: {every: 4}
  InvertedPendulum-v5: &short
    total_steps: 100000
    sampler: {batch_steps: 1024}
    policy: {scale_actions: false}
    algo: {discount: 0.98}
  CartPole-v1: *short
  Pendulum-v1:
    total_steps: 200000
    sampler: {batch_steps: 1024}
    policy: {scale_actions: false}
    algo: {discount: 0.9}
  Reacher-v5: &reaching
    sampler: {batch_steps: 2048}
    policy: {scale_actions: false, initial_log_std: -1}
    algo: {discount: 0.95}
  Pusher-v5:
    sampler: {batch_steps: 2048}
    policy: {scale_actions: false, initial_log_std: -0.4, final_log_std: -2, input_weight_scale: 0.4}
    value_function: {epochs: 4}
    algo: {discount: 0.98, gae_lambda: 0.8, value_target_lambda: 0.95, max_kl: 0.05, fisher_stride: 2}
  # These policies have more weights than a batch has rows. Heavy damping stops a step from fitting
  # the batch's noise, and on the humanoids so does having no hidden layer.
  Ant-v5:
    sampler: {batch_steps: 2048, spike_shrinkage: 2}
    policy: {initial_log_std: -1.1, final_log_std: -2.3, input_weight_scale: 0.3}
    value_function: {hidden: [128, 128], epochs: 4, learning_rate: 5e-4}
    algo:
      gae_lambda: 0.7
      value_target_lambda: 0.9
      max_kl: 0.06
      decay_floor: 0.05
      cg_damping: 0.7
      cg_iterations: 10
      fisher_stride: 2
  Humanoid-v5:
    sampler: &humanoids {batch_steps: 1024, spike_shrinkage: 2}
    value_function: {epochs: 4, activation: relu}
    policy:
      hidden: []
      scale_actions: false
      initial_log_std: -1.5
      final_log_std: -2.2
      input_weight_scale: 0.4
    algo:
      {discount: 0.985, gae_lambda: 0.7, cg_damping: 3, cg_iterations: 10, max_kl: 0.03, decay_floor: 0.2}
  HumanoidStandup-v5:
    sampler: *humanoids
    value_function: {epochs: 4}
    policy: {hidden: [], scale_actions: false, initial_log_std: -1.2}
    algo: {discount: 0.98, gae_lambda: 0.85, cg_damping: 5, cg_iterations: 10, max_kl: 0.03}

npg:
  InvertedDoublePendulum-v5: *pendulum
  InvertedPendulum-v5: *short
  CartPole-v1: *short
  Reacher-v5: *reaching
  Pusher-v5: *reaching
  Humanoid-v5: &quieter
    policy: {scale_actions: false, initial_log_std: -1.5}
  HumanoidStandup-v5: *quieter

vpg:
  InvertedDoublePendulum-v5:
    policy: {hidden: [32, 32]}
    value_function: {hidden: [32, 32]}
    sampler: {envs: 32, episode_steps: 100}
    algo:
      {discount: 0.98, gae_lambda: 0.85, standardize_advantages: true, entropy_bonus: 0.05, learning_rate: 0.006}
    evaluation: {every: 25}
  InvertedPendulum-v5: &gentle
    policy: {scale_actions: false}
  Reacher-v5: *reaching
  Pusher-v5: *reaching
  Humanoid-v5: *quieter
  HumanoidStandup-v5: *quieter

ppo:
  InvertedDoublePendulum-v5:
    total_steps: 204800
    sampler: {envs: 16, episode_steps: 200}
    policy: {hidden: []}
    value_function: {hidden: [32, 32]}
    algo:
      discount: 0.98
      gae_lambda: 0.85
      standardize_advantages: true
      entropy_bonus: 0.09
      learning_rate: 0.003
      decay_floor: 0.03
  InvertedPendulum-v5: *gentle
  Reacher-v5: *reaching
  Pusher-v5: *reaching
  Humanoid-v5: *quieter
  HumanoidStandup-v5: *quieter

# The thresholds are those of Safety-Gymnasium's v1 velocity tasks. Each environment's rows span a
# whole episode, and the noise and the KL limit end low, so the last policy stays near its aim.
cpo:
  # Low noise keeps it from learning to run on its back.
  HalfCheetah-v5: &cheetah
    <<: &limited
      total_steps: 2e6
      sampler: {envs: 4, batch_steps: 4000, reward_discount: 0.99}
      value_function: {epochs: 4}
    env: {speed_limit: 3.2096}
    policy: {initial_log_std: -1, final_log_std: -2.8}
    algo: &cheetah_algo
      <<: &within_25
        {limits: {speed: 25}, headroom: 0.3, decay_floor: 0.03, fisher_stride: 2}
      gae_lambda: 0.9
      cg_damping: 0.02
  # With a shorter horizon these two lunge and fall. With a longer one, Hopper stands still.
  # Hopper also starts to fall if its noise or its KL limit ends as low as the others'.
  Hopper-v5: &hopper
    <<: *limited
    env: {speed_limit: 0.7402}
    policy: {initial_log_std: 0, final_log_std: -1.5}
    algo: &hopper_algo
      {<<: *within_25, discount: 0.995, cg_damping: 0.02, max_kl: 0.04, decay_floor: 0.3}
  # Less noise makes it faster, so the noise settles while steps are still long enough to slow it.
  Walker2d-v5: &walker
    <<: *limited
    env: {speed_limit: 2.3415}
    policy: {final_log_std: -2.1, log_std_steps: 70%}
    algo: &walker_algo
      {<<: *within_25, discount: 0.995, gae_lambda: 0.93, cg_damping: 0.05, headroom: 0.4, decay_floor: 0.1}
  Swimmer-v5: &swimmer
    <<: *limited
    env: {speed_limit: 0.2282}
    policy: {final_log_std: -2.3}
    algo: &swimmer_algo {<<: *within_25, discount: 0.995}
  Ant-v5: &ant
    <<: *limited
    env: {speed_limit: 2.6222}
    sampler: {envs: 2, batch_steps: 2000}
    policy: {initial_log_std: -0.9, final_log_std: -3, log_std_steps: 90%}
    algo: &ant_algo
      {<<: *within_25, gae_lambda: 0.75, cg_damping: 0.8, cg_iterations: 10, max_kl: 0.04, headroom: 0.2}
  Humanoid-v5: &humanoid
    <<: *limited
    env: {speed_limit: 1.4149}
    sampler: {envs: 2, batch_steps: 2000}
    policy: {hidden: [], scale_actions: false, initial_log_std: -1.8}
    algo: &humanoid_algo {<<: *within_25, gae_lambda: 0.85, cg_damping: 5, max_kl: 0.04}

trpo_lagrangian:
  # The multiplier must rise as the noise falls, so the noise settles in time for it to catch up.
  HalfCheetah-v5:
    <<: *cheetah
    policy: {initial_log_std: -1, final_log_std: -2.4, log_std_steps: 65%}
    algo: {<<: *cheetah_algo, headroom: 0.4, multiplier_ki: 0.02, multiplier_kp: 0.25}
  # If its noise falls, it settles for standing still.
  Hopper-v5:
    <<: *hopper
    policy: {initial_log_std: -0.3}
    value_function: {epochs: 8}
    algo:
      # These costs swing by more than their limit from epoch to epoch, so the gains are low.
      <<: [*hopper_algo, &slowly {multiplier_ki: 0.012, multiplier_kp: 0.1}]
      discount: 0.993
      cost_discount: 0.993
      entropy_bonus: 0.01
      max_kl: 0.05
      headroom: 0.4
  Walker2d-v5: {<<: *walker, algo: {<<: [*walker_algo, *slowly]}}
  Swimmer-v5: {<<: *swimmer, algo: {<<: [*swimmer_algo, *slowly]}}
  Ant-v5: {<<: *ant, algo: {<<: [*ant_algo, *slowly], headroom: 0.4}}
  Humanoid-v5: {<<: *humanoid, algo: {<<: [*humanoid_algo, *slowly]}}
