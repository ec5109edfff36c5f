#include <keel/policies/policy.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

#include <keel/core/errors.h>
#include <keel/policies/tensor_actor.h>
#include <keel/tensors/autograd.h>
#include <keel/tensors/transfer.h>

namespace keel {

Policy::Policy(const Context& context, ActionUnits units)
    : context_(context), units_(std::move(units)) {
  if (context.spaces.choices > 0) return;
  const Box& box = context.spaces.action;
  std::vector<float> map(2 * box.size());
  for (int64_t i = 0; i < box.size(); ++i) {
    const double half = box.high[i] / 2 - box.low[i] / 2;
    if (!(half > 0 && half < kInfinity)) continue;
    const bool is_own = !units_.scale.empty();
    map[i] = static_cast<float>(((is_own ? units_.offset[i] : 0) - box.low[i] - half) / half);
    map[box.size() + i] = static_cast<float>((is_own ? units_.scale[i] : 1) / half);
  }
  to_range_ = upload(map, context.device).view({2, -1});
}

Tensor Policy::saturation(const Distribution& gaussian) const {
  const Tensor in_range = gaussian.location() * to_range_[1] + to_range_[0];
  return (in_range.abs() - 1).relu().square().sum(-1);
}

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
