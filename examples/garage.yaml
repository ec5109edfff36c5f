# The settings under which garage's TRPO was reported to gain CUDA memory every epoch.
# Run it on a GPU with: ./run --cuda train examples/garage.yaml device=cuda
total_steps: 102400 # 100 epochs
env:
  name: InvertedDoublePendulum-v5
sampler:
  batch_steps: 1024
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
  center_advantages: false
  fisher: autograd
