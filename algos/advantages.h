#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <keel/algos/algorithm.h>
#include <keel/core/options.h>

namespace keel {

struct AdvantageOptions {
  static constexpr double kSlowLambda = 0.95;

  double discount = 0.995;
  /// Without one, it is `lambda_for` the batch.
  std::optional<double> lambda{};
  bool center = true;
  /// False for a sum that ends with its episode, such as a limited cost. It has no config key.
  bool bootstrap_time_limits = true;
  /// GAE's lambda for the value function's targets. Without one, it is `target_lambda_for`.
  std::optional<double> value_target_lambda{};
  /// Has `estimate_advantages` fit the value function. `improve_and_fit` then skips its fit; an
  /// algorithm that calls `fit` itself must skip it when `Samples::is_fitted`.
  bool fit_value_first = false;
  /// With `center`, whether to divide by the batch's own deviation too. A step whose length follows
  /// the gradient then gives too much weight to the batches that lack a rare reward.
  bool standardize = true;

  /// A state that is soon forgotten soon shows the value function what an action did, so that later
  /// rewards would add only noise.
  [[nodiscard]] double lambda_for(const BatchHeader& batch) const {
    return lambda.value_or(std::max(0.7, kSlowLambda - 0.35 * (1 - batch.autocorrelation)));
  }
  /// The targets look further ahead than that, so that a reward reaches earlier states sooner.
  [[nodiscard]] double target_lambda_for(const BatchHeader& batch) const {
    return value_target_lambda.value_or(
        lambda.value_or(std::min(kSlowLambda, lambda_for(batch) + 0.2)));
  }

  void declare(OptionReader& reader) {
    reader.add("discount", discount, "The discount factor, gamma", between(0, 1));
    reader.add("gae_lambda", lambda,
               "GAE's lambda: 0 gives one-step TD errors, and 1 Monte Carlo returns; null follows "
               "the observations' autocorrelation",
               between(0, 1));
    reader.add("center_advantages", center, "Shift advantages to mean 0");
    reader.add("standardize_advantages", standardize,
               "Also scale each batch's centred advantages to variance 1");
    reader.add("value_target_lambda", value_target_lambda,
               "The lambda of the value function's targets; null is gae_lambda, or up to 0.2 more "
               "if that is null",
               between(0, 1));
    reader.add("fit_value_first", fit_value_first,
               "Fit the value function to each batch before it gives that batch's advantages");
  }
};

/// Advantages, with the batch's own tensors that they belong to. An algorithm may replace
/// `advantages` before it makes a Surrogate.
struct Samples {
  States states;
  Tensor actions;       ///< [rows, action size]
  Tensor advantages{};  ///< [rows]
  Tensor returns{};     ///< [rows]: the value function's targets.
  int64_t steps_before = 0;
  Metrics
      metrics{};  ///< `value_loss` and `explained_variance`, before the value function is fitted.
  bool is_fitted = false;  ///< Whether the value function has been fitted to this batch already.
  double fit_seconds = 0;
};

/// Generalised advantage estimation (Schulman et al., 2016) for `column`, such as the batch's
/// rewards, given the values of its `states` and `bootstrap_states`. The sum stops at every ending.
std::vector<float> generalized_advantages(const Batch& batch, std::span<const float> column,
                                          std::span<const float> values,
                                          std::span<const float> bootstrap_values, double discount,
                                          double lambda);

/// Estimates the rewards' advantages with the agent's value
/// function, which it first fits to the batch if `options.fit_value_first` is set. Throws
/// RefusedBatch, on every rank, if any advantage is not finite.
Samples estimate_advantages(const Batch& batch, const Agent& agent,
                            const AdvantageOptions& options = {});
/// The same for any `column`, [rows], with the `critic` that predicts its return. Fitting that
/// critic is left to the caller:
///
///     const auto costs = keel::estimate_advantages(batch, batch.cost("speed"), critic, agent);
///     critic.fit(costs.states, costs.returns, batch.steps_before);
Samples estimate_advantages(const Batch& batch, const Tensor& column, const ValueFunction& critic,
                            const Agent& agent, const AdvantageOptions& options = {});

/// The same for columns on the host, with a critic that has a head for each.
std::vector<Samples> estimate_columns(const Batch& batch, const States& bootstrap_states,
                                      const std::vector<std::span<const float>>& columns,
                                      const ValueFunction& critic, const Agent& agent,
                                      const AdvantageOptions& options);
/// The same for one column on the host, but it fits `critic` first if the options say so.
Samples fit_and_estimate(const Batch& batch, std::span<const float> column, ValueFunction& critic,
                         const Agent& agent, const AdvantageOptions& options);

/// Calls `improve_policy`, and fits the agent's value function to `samples`, unless that has been
/// done. On the CPU the two run at the same time, perhaps on other threads, so `improve_policy`
/// must not use that value function. Returns the metrics of both. If `improve_policy` throws
/// RefusedBatch, the fit still finishes. `fit_others` follows it, for any further critics.
Metrics improve_and_fit(
    const Agent& agent, const Samples& samples, const std::function<Metrics()>& improve_policy,
    const std::function<void()>& fit_others = [] {});

}  // namespace keel
