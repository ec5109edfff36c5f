#include <keel/algos/advantages.h>

#include <ATen/TensorOperators.h>

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/stopwatch.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

struct Spread {
  double mean = 0;
  double variance = 0;

  [[nodiscard]] double mean_square() const { return variance + mean * mean; }
};

// The mean and variance of each column, over all ranks.
std::array<Spread, 3> spreads(const std::array<std::span<const float>, 3>& columns,
                              Collectives& ranks) {
  const double count = static_cast<double>(columns[0].size()) * ranks.size();
  std::array<Spread, 3> result;
  std::array<double, 3> sums{};
  for (size_t i = 0; i < columns.size(); ++i)
    sums[i] = std::accumulate(columns[i].begin(), columns[i].end(), 0.0);
  ranks.sum(sums);
  for (size_t i = 0; i < columns.size(); ++i) {
    const double mean = result[i].mean = std::exchange(sums[i], 0) / count;
    for (const float value : columns[i]) sums[i] += (value - mean) * (value - mean);
  }
  ranks.sum(sums);
  for (size_t i = 0; i < columns.size(); ++i) result[i].variance = sums[i] / count;
  return result;
}

// With no baseline, a return that stopped at the batch's edge would teach the policy to end its
// episodes there. So each gets, for what follows, the mean of the returns that this completes.
void complete_returns(std::vector<float>& returns, const Batch& batch, double discount,
                      Collectives& ranks) {
  std::vector<double> tail_weights(batch.rows);
  std::array<double, 2> sums{};
  double weight = 0;
  for (int64_t row = batch.rows - 1; row >= 0; --row) {
    const Ending ending = batch.host.endings[row];
    if (ending != Ending::kNone) weight = ending == Ending::kCut ? 1 : 0;
    weight *= discount;
    tail_weights[row] = weight;
    sums[0] += returns[row];
    sums[1] += 1 - weight;
  }
  ranks.sum(sums);
  if (sums[1] == 0) return;  // With no discount and no ending, a return has no bound.
  for (int64_t row = 0; row < batch.rows; ++row)
    returns[row] += static_cast<float>(tail_weights[row] * sums[0] / sums[1]);
}

// A row for each head: the value of each of the batch's states, and then of each bootstrap state.
std::vector<float> values_of(const ValueFunction& critic, const Batch& batch,
                             const States& bootstrap_states) {
  std::vector<Tensor> predictions;
  for (const States* const states : {&batch.states, &bootstrap_states}) {
    if (states->rows() == 0) continue;
    // The clone is for a value function that predicts into a buffer of its own.
    predictions.push_back(critic.predict(*states).flatten().clone());
    if (predictions.back().numel() != states->rows() * critic.heads())
      throw Error("a value function must predict one value a row");
  }
  return download(at::cat(predictions).cpu().view({-1, critic.heads()}).t());
}

// Appends the column's advantages and then its returns to `results`.
Metrics estimate_column(const Batch& batch, std::span<const float> column,
                        std::span<float> all_values, const ValueFunction& critic,
                        const Agent& agent, const AdvantageOptions& options,
                        std::vector<float>& results) {
  const std::span values = all_values.first(batch.rows);
  const std::span bootstrap_values = all_values.subspan(batch.rows);
  if (!options.bootstrap_time_limits) {
    auto value = bootstrap_values.begin();
    for (const Ending ending : batch.host.endings) {
      if (ending == Ending::kTimeLimit) *value = 0;
      if (bootstraps(ending)) ++value;
    }
  }

  const auto gae = [&](double lambda) {
    return generalized_advantages(batch, column, values, bootstrap_values, options.discount,
                                  lambda);
  };
  const double lambda = options.lambda_for(batch);
  const double target_lambda = options.target_lambda_for(batch);
  std::vector<float> advantages = gae(critic.learns() ? lambda : 1);
  if (!critic.learns()) complete_returns(advantages, batch, options.discount, agent.context.ranks);
  const std::vector<float> errors =
      critic.learns() && target_lambda != lambda ? gae(target_lambda) : advantages;
  std::vector<float> returns(batch.rows);
  std::ranges::transform(errors, values, returns.begin(), std::plus());

  const auto [advantage, error, target] =
      spreads({advantages, errors, returns}, agent.context.ranks);
  // Gradients get squared in float32, so much larger numbers would overflow later.
  constexpr double kLargestSquare = 1e30;
  const bool usable = advantage.mean_square() + target.mean_square() < kLargestSquare;
  if (!usable) throw RefusedBatch("an advantage is NaN, infinite or beyond 1e15");
  if (options.center) {
    const double inverse = advantage.variance > 0 ? 1 / std::sqrt(advantage.variance) : 0;
    const double scale = options.standardize ? inverse : 1;
    for (float& value : advantages) value = static_cast<float>((value - advantage.mean) * scale);
  }
  results.insert(results.end(), advantages.begin(), advantages.end());
  results.insert(results.end(), returns.begin(), returns.end());
  return {
      {"explained_variance", target.variance > 0 ? 1 - error.variance / target.variance : kMissing},
      {"value_loss", error.mean_square()}};
}

}  // namespace

std::vector<Samples> estimate_columns(const Batch& batch, const States& bootstrap_states,
                                      const std::vector<std::span<const float>>& columns,
                                      const ValueFunction& critic, const Agent& agent,
                                      const AdvantageOptions& options) {
  std::vector<float> values = values_of(critic, batch, bootstrap_states);
  const size_t width = values.size() / columns.size();
  std::vector<float> results;
  std::vector<Samples> all(
      columns.size(),
      {.states = batch.states, .actions = batch.actions, .steps_before = batch.steps_before});
  for (size_t i = 0; i < columns.size(); ++i)
    all[i].metrics = estimate_column(batch, columns[i], std::span(values).subspan(i * width, width),
                                     critic, agent, options, results);
  const Tensor there = upload(results, agent.context.device).view({-1, batch.rows});
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    // As mere views, each would look changed to autograd whenever another was.
    all[i].advantages = there[2 * i].variable_data();
    all[i].returns = there[2 * i + 1].variable_data();
  }
  return all;
}

Samples fit_and_estimate(const Batch& batch, std::span<const float> column, ValueFunction& critic,
                         const Agent& agent, const AdvantageOptions& options) {
  const States bootstrap_states = batch.bootstrap_states();
  const auto estimate = [&] {
    return estimate_columns(batch, bootstrap_states, {column}, critic, agent, options).front();
  };
  Samples before = estimate();
  if (!options.fit_value_first || !critic.learns()) return before;

  const Stopwatch stopwatch;
  critic.fit(before.states, before.returns, batch.steps_before);
  const double seconds = stopwatch.seconds();
  try {
    Samples after = estimate();
    after.metrics = before.metrics;
    after.is_fitted = true;
    after.fit_seconds = seconds;
    return after;
  } catch (const RefusedBatch&) {
    // The batch passed before the fit. To carry on would put a ruined critic in a checkpoint.
    throw Error(
        "the update made the value function's predictions NaN, infinite or beyond 1e15; try a "
        "lower value_function.learning_rate");
  }
}

Samples estimate_advantages(const Batch& batch, const Agent& agent,
                            const AdvantageOptions& options) {
  return fit_and_estimate(batch, batch.host.rewards, agent.value_function, agent, options);
}

Samples estimate_advantages(const Batch& batch, const Tensor& column, const ValueFunction& critic,
                            const Agent& agent, const AdvantageOptions& options) {
  const std::vector<float> host = download(column);
  return estimate_columns(batch, batch.bootstrap_states(), {host}, critic, agent, options).front();
}

}  // namespace keel
