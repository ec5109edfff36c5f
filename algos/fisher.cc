#include <keel/algos/fisher.h>

#include <algorithm>
#include <numeric>

#include <keel/core/errors.h>
#include <keel/tensors/device.h>

namespace keel {
namespace {

Policy::Product closed_form(const Policy& policy, const States& states, FisherMethod method) {
  if (method == FisherMethod::kAutograd) return {};
  if (method == FisherMethod::kAuto && !states.observations.is_cpu()) return {};
  Policy::Product product = policy.closed_form_fisher_at(states);
  if (!product && method == FisherMethod::kClosedForm) {
    throw InputError("algo.fisher is closed_form, but this policy has none; use auto or autograd");
  }
  return product;
}

// On the CPU, graphs of a few rows each can run side by side, and their temporaries stay in cache.
int64_t graph_count(const States& states) {
  constexpr int64_t kRowsPerGraph = 1024;
  constexpr int64_t kSequencesPerGraph = 128;  // A step of fewer takes almost as long.
  const int64_t count =
      states.sequences() / (states.steps() > 1 ? kSequencesPerGraph : kRowsPerGraph);
  return states.observations.is_cpu() ? std::max<int64_t>(count, 1) : 1;
}

}  // namespace

void FisherOptions::check(const Agent& agent) const {
  const auto upload = [&](const Tensor& field) { return field.to(agent.context.device); };
  closed_form(agent.policy,
              States::blank(agent.context.spaces, agent.policy.memory_size()).map(upload), method);
}

FisherProduct::FisherProduct(const Agent& agent, const Samples& samples,
                             const FisherOptions& options)
    : context_(agent.context) {
  States seen = agent.policy.memory_size() > 0 ? samples.states : samples.states.unordered();
  seen.times = seen.critic_observations = Tensor();
  const States states = seen.every(options.stride);
  closed_form_ = closed_form(agent.policy, states, options.method);
  if (closed_form_) return;
  const int64_t count = graph_count(states);
  shards_.resize(count);
  context_.pool.for_each(count, [&](int64_t i) {
    use_one_tensor_thread();
    const States own = states.part(i, count);
    // The Fisher matrix is the Hessian of the mean KL(π_old ‖ π_θ) at θ = θ_old.
    shards_[i].emplace(
        [&](const Tensor& parameters) {
          const Distribution policy = agent.policy.distribution(parameters, own);
          return policy.detach().kl(policy).sum() / states.rows();
        },
        agent.policy.parameters(), HessianVectorProduct::Point::kMinimum);
  });
}

Tensor FisherProduct::operator()(const Tensor& vector) const {
  if (closed_form_) return context_.mean_over_ranks(closed_form_(vector));
  std::vector<Tensor> parts(shards_.size());
  context_.pool.for_each(std::ssize(parts), [&](int64_t i) {
    use_one_tensor_thread();
    parts[i] = shards_[i].value()(vector);
  });
  return context_.mean_over_ranks(std::accumulate(parts.begin() + 1, parts.end(), parts.front()));
}

}  // namespace keel
