# The settings under which garage's TRPO was reported to gain CUDA memory every epoch.
# Run it on a GPU with: ./run --cuda train examples/garage.yaml device=cuda
total_steps: 102400 # 100 epochs
env:
  name: InvertedDoublePendulum-v5
sampler:
  envs: 8
  batch_steps: 1024
  episode_steps: 0
policy:
  hidden: [32, 32]
  activation: tanh
  initial_log_std: 0
value_function:
  hidden: [32, 32]
  activation: tanh
algo:
  name: trpo
  discount: 0.99
  entropy_bonus: 0
  max_kl: 0.01
  decay_steps: 0
  center_advantages: false
  fisher: autograd
