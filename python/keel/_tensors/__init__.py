"""Simulators whose steps are tensors: rsl_rl's VecEnv, and Gymnasium's VectorEnv."""
