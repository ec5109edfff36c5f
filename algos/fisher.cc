#include <keel/algos/fisher.h>

#include <keel/core/errors.h>

namespace keel {
namespace {

Policy::Product closed_form(const Policy& policy, const Tensor& observations, FisherMethod method) {
  if (method == FisherMethod::kAutograd) return {};
  if (method == FisherMethod::kAuto && !observations.is_cpu()) return {};
  Policy::Product product = policy.closed_form_fisher(observations);
  if (!product && method == FisherMethod::kClosedForm) {
    throw InputError("algo.fisher is closed_form, but this policy has none; use auto or autograd");
  }
  return product;
}

}  // namespace

void FisherOptions::check(const Agent& agent) const {
  const int64_t size = agent.context.spaces.observation.size();
  closed_form(agent.policy, agent.policy.parameters().new_zeros({1, size}), method);
}

FisherProduct::FisherProduct(const Agent& agent, const Samples& samples,
                             const FisherOptions& options)
    : context_(agent.context) {
  const Tensor observations =
      samples.states.observations.slice(0, 0, std::nullopt, options.stride).contiguous();
  closed_form_ = closed_form(agent.policy, observations, options.method);
  if (closed_form_) return;
  // The Fisher matrix is the Hessian of KL(π_old ‖ π_θ) at θ = θ_old.
  autograd_.emplace(
      [&](const Tensor& parameters) {
        const Distribution policy = agent.policy.forward(parameters, observations);
        return policy.detach().kl(policy).mean();
      },
      agent.policy.parameters());
}

Tensor FisherProduct::operator()(const Tensor& vector) const {
  return context_.mean_over_ranks(autograd_ ? (*autograd_)(vector) : closed_form_(vector));
}

}  // namespace keel
