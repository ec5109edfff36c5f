# What `keel train ALGO TASK` starts from: the options' defaults, then `all`, then the task's entry.
trpo:
  InvertedDoublePendulum-v5:
    total_steps: 100000
    sampler: {batch_steps: 1024}
    policy: {hidden: [32, 32]}
    value_function: {hidden: [32, 32]}
    algo: {max_kl: 0.03, cg_damping: 0.01, decay_steps: 100000}
    evaluation: {every: 5}
