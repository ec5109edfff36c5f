#include <keel/algos/constrained.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

#include <cmath>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {
namespace {

std::string list_costs(const std::vector<std::string>& costs) {
  if (!costs.empty()) return "the task's costs are " + join(costs);
  return "the task has no costs. A locomotion task gets one from env.speed_limit, and a robot or a "
         "Python task from env.costs";
}

}  // namespace

void ConstrainedOptions::declare(OptionReader& reader) {
  reader.map("limits", "Each cost's limit, on its mean sum per episode; null is none",
             [&](OptionReader& entries, const std::string& name) {
               std::optional<double> limit;
               entries.add(name, limit, "");
               if (limit) limits.set(name, *limit);
             });
  reader.add("headroom", headroom, "Aim this fraction of each limit below it", between(0, 1));
  reader.add("cost_discount", cost_discount,
             "The discount of the costs' advantages. The limits are on undiscounted sums",
             between(0, 1));
  reader.add(
      "share_cost_critic", share_cost_critic,
      "Give all limited costs one network with a head each, if the value function is an mlp");
  Trpo::Options::declare(reader);
}

ConstrainedAlgorithm::ConstrainedAlgorithm(const ConstrainedOptions& options, const Agent& agent)
    : options_(options), agent_(agent) {
  options.fisher.check(agent);
  const std::vector<std::string>& costs = agent.context.spaces.channels.costs;
  std::vector<std::string> names;
  for (const auto& [name, value] : options.limits) {
    const auto found = std::ranges::find(costs, name);
    if (found == costs.end())
      throw InputError(concat("algo.limits.", name, " names no cost; ", list_costs(costs)));
    limits_.push_back({name, found - costs.begin(), value});
    names.push_back(name);
  }
  if (limits_.empty())
    throw InputError("this algorithm needs a limit, as algo.limits.NAME=VALUE; " +
                     list_costs(costs));
  const bool may_share = options.share_cost_critic && names.size() > 1 && agent.shared_critic;
  if (ValueFunction* const shared = may_share ? agent.shared_critic(names) : nullptr) {
    critics_ = {shared};
  } else {
    for (const std::string& name : names) critics_.push_back(&agent.critic(name));
  }
}

std::vector<ConstrainedAlgorithm::Cost> ConstrainedAlgorithm::measure(const Batch& batch) {
  // The critic learns returns of about 1, whatever the cost's units. Blowing up is not free.
  constexpr double kScale = 0.1;
  std::vector<std::vector<float>> columns;
  for (Limit& limit : limits_) {
    const std::span<const float> raw = batch.host.costs[limit.index];
    limit.estimate.add(batch.host, raw, agent_.context.ranks);
    const double unit = limit.estimate.unit();
    std::vector<float>& column = columns.emplace_back(batch.rows);
    for (int64_t row = 0; row < batch.rows; ++row) {
      const bool diverged = batch.host.endings[row] == Ending::kDiverged;
      column[row] = static_cast<float>(kScale * (diverged ? 1 : raw[row] / unit));
    }
  }

  const AdvantageOptions unscaled{.discount = options_.cost_discount,
                                  .lambda = options_.advantages.lambda,
                                  .bootstrap_time_limits = false,
                                  .value_target_lambda = options_.advantages.value_target_lambda,
                                  .standardize = false};
  const States bootstrap_states = batch.bootstrap_states();
  std::vector<Cost> costs;
  for (const ValueFunction* const critic : critics_) {
    const auto first = columns.begin() + std::ssize(costs);
    for (Samples& samples :
         estimate_columns(batch, bootstrap_states, {first, first + critic->heads()}, *critic,
                          agent_, unscaled)) {
      const Limit& limit = limits_[costs.size()];
      samples.advantages = samples.advantages * (limit.estimate.length() / kScale);
      const double aim = limit.value - options_.headroom * std::abs(limit.value);
      const double unit = limit.estimate.unit();
      costs.push_back({limit.name, samples, (limit.estimate.mean() - aim) / unit,
                       std::max(1.0, std::abs(limit.value) / unit), unit});
    }
  }
  return costs;
}

Metrics ConstrainedAlgorithm::update(const Batch& batch) {
  const Samples rewards = estimate_advantages(batch, agent_, options_.advantages);
  const std::vector<Cost> costs = measure(batch);
  const double max_kl = options_.max_kl * options_.decay.at(batch.steps_before) * batch.kl_share;

  const auto fit_cost_critics = [&] {
    auto cost = costs.begin();
    for (ValueFunction* const critic : critics_) {
      std::vector<Tensor> returns(critic->heads());
      for (Tensor& column : returns) column = (cost++)->samples.returns;
      critic->fit(batch.states, at::stack(returns, 1).squeeze(1), batch.steps_before);
    }
  };
  Metrics metrics = improve_and_fit(
      agent_, rewards, [&] { return improve_policy(rewards, costs, max_kl); }, fit_cost_critics);
  for (const Limit& limit : limits_) {
    metrics.merge({{"limit/" + limit.name, limit.value},
                   {"cost_estimate/" + limit.name, limit.estimate.mean()},
                   {"cost_total/" + limit.name, limit.estimate.total()}});
  }
  return metrics;
}

bool ConstrainedAlgorithm::is_within_limits(const Metrics& channels) const {
  return std::ranges::all_of(
      limits_, [&](const Limit& limit) { return channels["cost/" + limit.name] <= limit.value; });
}

void ConstrainedAlgorithm::visit(const State& state) {
  for (Limit& limit : limits_) limit.estimate.visit(state.scope("costs/" + limit.name));
}

}  // namespace keel
