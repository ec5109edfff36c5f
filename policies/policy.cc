#include <keel/policies/policy.h>

#include <ATen/ops/stack.h>

#include <keel/core/errors.h>
#include <keel/policies/tensor_actor.h>
#include <keel/tensors/autograd.h>

namespace keel {

Distribution Policy::forward_states(const Tensor& parameters, const States& states) const {
  if (states.images.empty()) return forward(parameters, states.observations);
  throw InputError("the task has images, so its policy must override forward_states");
}

States Policy::states_of(const Tensor& observations) const {
  const Channels& channels = context_.spaces.channels;
  if (!channels.action_mask && channels.images.empty() && memory_size() == 0) return {observations};
  throw Error(
      "`forward` does not see action masks, images or a recurrent state; call "
      "distribution(parameters, states)");
}

Distribution Policy::evaluate(const Tensor& parameters, const States& states) const {
  const at::NoGradGuard no_graph;
  return distribution(parameters, states);
}

Tensor Policy::gradient(const States& states, const Objective& objective) const {
  const at::AutoGradMode record(true);
  const Tensor leaf = parameters_.detach().requires_grad_();
  return differentiate(objective(distribution(leaf, states)), {leaf}).front();
}

Tensor Policy::score_sums(const States& states, const Tensor& actions,
                          const Tensor& weights) const {
  std::vector<Tensor> sums;
  for (const Tensor& row : weights.unbind()) {
    sums.push_back(gradient(states, [&](const Distribution& policy) {
      return policy.log_probability(actions).dot(row);
    }));
  }
  return at::stack(sums);
}

Policy::Product Policy::closed_form_fisher_at(const States& states) const {
  const bool is_plain = states.images.empty() && !states.action_mask.defined();
  return is_plain ? closed_form_fisher(states.observations) : Product();
}

std::unique_ptr<Actor> Policy::actor() const {
  return make_tensor_actor([this, copy = parameters_.cpu().clone()](
                               const States& states) { return decide(copy, states); },
                           context_.spaces, memory_size());
}

void Policy::visit(const State& state) { visit_tensor(state, "parameters", parameters_); }

void Policy::set_parameters(const Tensor& initial) {
  parameters_ = initial.detach().flatten().to(at::kFloat).to(context_.device).clone();
}

}  // namespace keel
