#pragma once

#include <functional>
#include <span>
#include <vector>

#include <keel/algos/algorithm.h>
#include <keel/core/options.h>

namespace keel {

struct AdvantageOptions {
  double discount = 0.99;
  double lambda = 0.95;
  bool center = true;

  void declare(OptionReader& reader) {
    reader.add("discount", discount, "Weight of a reward one step later", between(0, 1));
    reader.add("gae_lambda", lambda, "0 trusts the value function, 1 the rewards", between(0, 1));
    reader.add("center_advantages", center, "Shift and scale advantages to mean 0 and variance 1");
  }
};

/// A batch on the run's device, ready to learn from. It must not outlive the batch.
struct Samples {
  States states;
  Tensor actions;     ///< [rows, action size]
  Tensor advantages;  ///< [rows]
  Tensor returns;     ///< [rows]: the value function's targets.
  int64_t steps_before = 0;
  Metrics metrics;  ///< How well the value function predicted this batch.
};

/// Generalised advantage estimation (Schulman et al., 2016), given each row's V(s) and V(s').
std::vector<float> generalized_advantages(const Batch& batch, std::span<const float> values,
                                          std::span<const float> next_values, double discount,
                                          double lambda);

/// Moves the batch to the device and estimates its advantages. Throws RefusedBatch, on every rank,
/// if any is not finite.
Samples estimate_advantages(const Batch& batch, const Agent& agent,
                            const AdvantageOptions& options = {});

/// Runs `improve_policy` and fits the value function. The two are independent, so on the CPU they
/// run side by side, perhaps on other threads. Returns the metrics of both. If `improve_policy`
/// throws RefusedBatch, the value function is still fitted.
Metrics improve_and_fit(const Agent& agent, const Samples& samples,
                        const std::function<Metrics()>& improve_policy);

}  // namespace keel
