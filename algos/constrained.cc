#include <keel/algos/constrained.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

#include <cmath>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {
namespace {

// The critic learns returns of about 1, whatever the cost's units.
constexpr double kScale = 0.1;

std::string list_costs(const std::vector<std::string>& costs) {
  if (!costs.empty()) return "the task's costs are " + join(costs);
  return "the task has no costs. A locomotion task gets one from env.speed_limit, and a robot or a "
         "Python task from env.costs";
}

}  // namespace

void ConstrainedOptions::declare(OptionReader& reader) {
  const auto read_limit = [&](OptionReader& entries, const std::string& name) {
    std::string text = entries.given(name)->text;
    if (!text.ends_with('%')) {
      std::optional<double> limit;
      entries.add(name, limit, "");
      if (limit) limits.set(name, *limit);
      return;
    }
    entries.add(name, text, "");
    const auto percent =
        parse_number(text.substr(0, text.find_last_not_of(' ', text.size() - 2) + 1));
    if (!percent || *percent < 0 || *percent > 100)
      entries.refuse(name, "a share of steps must be from 0% to 100%");
    share_limits.set(name, *percent / 100);
  };
  reader.map("limits",
             "Each cost's limit: on its mean sum per episode, or as in 1%, on the share of steps "
             "in which it is above 0; null is none",
             read_limit);
  reader.add("headroom", headroom, "Aim this fraction of each limit below it", between(0, 1));
  reader.add_length(
      "tightening_steps", tightening_steps,
      "Environment steps over which the aim for a share falls from the first batch's to its own");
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
  for (const bool is_share : {false, true}) {
    for (const auto& [name, value] : is_share ? options.share_limits : options.limits) {
      const auto found = std::ranges::find(costs, name);
      if (found == costs.end())
        throw InputError(concat("algo.limits.", name, " names no cost; ", list_costs(costs)));
      limits_.push_back({name, found - costs.begin(), value, is_share});
    }
  }
  const std::vector<std::string> names = limited_costs();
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

std::vector<std::string> ConstrainedAlgorithm::limited_costs() const {
  std::vector<std::string> names(limits_.size());
  std::ranges::transform(limits_, names.begin(), &Limit::name);
  return names;
}

// A new policy's noise alone breaks a small share. Held to that at once, it would learn nothing
// else. So the aim falls from the first batch's share, and never rises, however the run is
// extended.
void ConstrainedAlgorithm::take_aim(Limit& limit, const Batch& batch) const {
  constexpr double kLeastShare = 1e-4;
  const double last = limit.value - options_.headroom * std::abs(limit.value);
  const auto left = static_cast<double>(options_.tightening_steps - batch.steps_before);
  if (std::isnan(limit.aim)) limit.aim = limit.estimate.mean() / limit.estimate.length();
  if (!limit.is_share || left <= 0 || limit.aim <= std::max(last, kLeastShare)) {
    limit.aim = last;
    return;
  }
  const auto taken = static_cast<double>(batch.rows * agent_.context.ranks.size());
  limit.aim *= std::pow(std::max(last, kLeastShare) / limit.aim, taken / (taken + left));
}

// Adds the batch to the limit's estimate, and returns the column for its critic.
std::vector<float> ConstrainedAlgorithm::take_in(Limit& limit, const Batch& batch) const {
  const std::span<const float> raw = batch.host.costs[limit.index];
  std::vector<float> column(raw.begin(), raw.end());
  if (limit.is_share)
    std::ranges::transform(raw, column.begin(), [](float cost) { return cost > 0 ? 1.F : 0.F; });
  limit.estimate.add(batch.host, column, agent_.context.ranks);
  take_aim(limit, batch);
  // A share is a ratio, whose gradient is that of the sum of each step's cost less the share. So
  // ending an episode is no way to keep the limit.
  const double allowance = limit.is_share ? limit.estimate.mean() / limit.estimate.length() : 0;
  for (int64_t row = 0; row < batch.rows; ++row) {
    const bool diverged = batch.host.endings[row] == Ending::kDiverged;  // That is not free.
    column[row] = static_cast<float>(
        kScale * (diverged ? 1 : column[row] / limit.estimate.unit() - allowance));
  }
  return column;
}

std::vector<ConstrainedAlgorithm::Cost> ConstrainedAlgorithm::measure(const Batch& batch) {
  std::vector<std::vector<float>> columns;
  columns.reserve(limits_.size());
  for (Limit& limit : limits_) columns.push_back(take_in(limit, batch));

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
      const double aim = limit.aim;
      const double steps = limit.is_share ? limit.estimate.length() : 1;
      const double unit = limit.estimate.unit();
      costs.push_back({limit.name, samples, (limit.estimate.mean() - steps * aim) / unit,
                       std::max(1.0, steps * std::max(std::abs(limit.value), aim) / unit), unit});
    }
  }
  return costs;
}

Metrics ConstrainedAlgorithm::update(const Batch& batch) {
  const Samples rewards = estimate_advantages(batch, agent_, options_.advantages);
  const std::vector<Cost> costs = measure(batch);
  const double max_kl = options_.kl_for(batch, agent_.context.spaces);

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
    if (limit.is_share)
      metrics.set("cost_share/" + limit.name, limit.estimate.mean() / limit.estimate.length());
    metrics.merge({{(limit.is_share ? "limit_share/" : "limit/") + limit.name, limit.value},
                   {"cost_estimate/" + limit.name, limit.estimate.mean()},
                   {"cost_total/" + limit.name, limit.estimate.total()}});
  }
  return metrics;
}

bool ConstrainedAlgorithm::is_within_limits(const Metrics& channels) const {
  return std::ranges::all_of(limits_, [&](const Limit& limit) {
    return channels[(limit.is_share ? "cost_share/" : "cost/") + limit.name] <= limit.value;
  });
}

void ConstrainedAlgorithm::visit(const State& state) {
  for (Limit& limit : limits_) {
    const State own = state.scope("costs/" + limit.name);
    limit.estimate.visit(own);
    if (limit.is_share) own.add("aim", limit.aim);
  }
}

}  // namespace keel
