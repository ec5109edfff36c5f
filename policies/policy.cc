#include <keel/policies/policy.h>

#include <keel/policies/tensor_actor.h>
#include <keel/tensors/autograd.h>

namespace keel {

Distribution Policy::evaluate(const Tensor& parameters, const Tensor& observations) const {
  const at::NoGradGuard no_graph;
  return forward(parameters, observations);
}

Tensor Policy::gradient(const Tensor& observations, const Objective& objective) const {
  const at::AutoGradMode record(true);
  const Tensor leaf = parameters_.detach().requires_grad_();
  return differentiate(objective(forward(leaf, observations)), {leaf}).front();
}

std::unique_ptr<Actor> Policy::actor() const {
  return make_tensor_actor([this, copy = parameters_.cpu().clone()](
                               const Tensor& observations) { return forward(copy, observations); },
                           context_.spaces);
}

void Policy::visit(const State& state) { visit_tensor(state, "parameters", parameters_); }

void Policy::set_parameters(const Tensor& initial) {
  parameters_ = initial.detach().flatten().to(at::kFloat).to(context_.device).clone();
}

}  // namespace keel
