#include <keel/algos/advantages.h>

#include <ATen/TensorOperators.h>

#include <array>
#include <cmath>

#include <keel/core/errors.h>
#include <keel/core/stopwatch.h>
#include <keel/tensors/device.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

struct Spread {
  double mean = 0;
  double variance = 0;

  [[nodiscard]] double mean_square() const { return variance + mean * mean; }
};

// The mean and variance of two columns, over all ranks.
std::array<Spread, 2> spreads(const std::vector<float>& first, const std::vector<float>& second,
                              Collectives& ranks) {
  const double count = static_cast<double>(first.size()) * ranks.size();
  std::array<double, 2> sums{};
  for (const float value : first) sums[0] += value;
  for (const float value : second) sums[1] += value;
  ranks.sum(sums);
  const std::array means = {sums[0] / count, sums[1] / count};
  sums = {};
  for (const float value : first) sums[0] += (value - means[0]) * (value - means[0]);
  for (const float value : second) sums[1] += (value - means[1]) * (value - means[1]);
  ranks.sum(sums);
  return {Spread{means[0], sums[0] / count}, Spread{means[1], sums[1] / count}};
}

}  // namespace

std::vector<float> generalized_advantages(const Batch& batch, std::span<const float> values,
                                          std::span<const float> next_values, double discount,
                                          double lambda) {
  std::vector<float> advantages(batch.rows);
  // A diverged simulation keeps its reward for ever, so that ending an episode that way never pays.
  constexpr double kLongestHorizon = 1e4;
  const double for_ever = discount / std::max(1 - discount, 1 / kLongestHorizon);
  double running = 0;
  for (int64_t row = batch.rows - 1; row >= 0; --row) {
    const Ending ending = batch.endings[row];
    double future = ending == Ending::kTerminated ? 0 : discount * next_values[row];
    if (batch.diverged[row] != 0) future = for_ever * batch.rewards[row];
    const double td_error = batch.rewards[row] + future - values[row];
    running = td_error + (ending == Ending::kNone ? discount * lambda * running : 0);
    advantages[row] = static_cast<float>(running);
  }
  return advantages;
}

Samples estimate_advantages(const Batch& batch, const Agent& agent,
                            const AdvantageOptions& options) {
  const at::Device device = agent.context.device;
  const auto matrix = [&](const std::vector<float>& values) {
    return borrow(values.data(), {batch.rows, std::ssize(values) / batch.rows}).to(device);
  };
  const States states{matrix(batch.observations), matrix(batch.times).squeeze(1)};
  const std::vector<float> values = download(agent.value_function.predict(states));
  const std::vector<float> next_values =
      download(agent.value_function.predict({matrix(batch.next_observations), states.times + 1}));
  if (std::ssize(values) != batch.rows)
    throw Error("a value function must predict one value a row");

  std::vector<float> advantages =
      generalized_advantages(batch, values, next_values, options.discount,
                             agent.value_function.learns() ? options.lambda : 1);
  std::vector<float> returns(batch.rows);
  std::ranges::transform(advantages, values, returns.begin(), std::plus());

  const auto [advantage, target] = spreads(advantages, returns, agent.context.ranks);
  // Gradients get squared in float32, so much larger numbers would overflow later.
  constexpr double kLargestSquare = 1e30;
  const bool usable = advantage.mean_square() + target.mean_square() < kLargestSquare;
  if (!usable) throw RefusedBatch("an advantage is NaN, infinite or beyond 1e15");
  if (options.center) {
    const double scale = advantage.variance > 0 ? 1 / std::sqrt(advantage.variance) : 0;
    for (float& value : advantages) value = static_cast<float>((value - advantage.mean) * scale);
  }
  return {.states = states,
          .actions = matrix(batch.actions),
          .advantages = upload(advantages, device),
          .returns = upload(returns, device),
          .steps_before = batch.steps_before,
          .metrics = {{"explained_variance",
                       target.variance > 0 ? 1 - advantage.variance / target.variance : kMissing},
                      {"value_loss", advantage.mean_square()}}};
}

Metrics improve_and_fit(const Agent& agent, const Samples& samples,
                        const std::function<Metrics()>& improve_policy) {
  Metrics metrics;
  std::exception_ptr refusal;
  std::array<double, 2> seconds{};
  const auto phase = [&](int64_t index) {
    use_one_tensor_thread();
    const Stopwatch stopwatch;
    if (index == 0) {
      try {
        metrics = improve_policy();
      } catch (const RefusedBatch&) {
        refusal = std::current_exception();  // The fit may have begun, so it always finishes.
      }
    } else {
      agent.value_function.fit(samples.states, samples.returns, samples.steps_before);
    }
    seconds[index] = stopwatch.seconds();
  };
  // Each thread that uses a GPU gets a cuBLAS workspace, so only this one does. And ranks overlap
  // all or none: a failed phase would otherwise wait for one that another rank has not begun.
  double objections = agent.context.device.is_cpu() && agent.context.pool.threads() > 1 ? 0 : 1;
  agent.context.ranks.sum(std::span(&objections, 1));
  if (objections == 0) {
    agent.context.pool.for_each(2, phase);
  } else {
    phase(0);
    phase(1);
  }
  if (refusal) std::rethrow_exception(refusal);
  return metrics.merge(samples.metrics)
      .merge({{"policy_seconds", seconds[0]}, {"value_seconds", seconds[1]}});
}

}  // namespace keel
