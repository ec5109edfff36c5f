#include <keel/policies/policy.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/policies/sampling.h>
#include <keel/tensors/autograd.h>
#include <keel/tensors/device.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

void require_fit(const Distribution& distribution, const Spaces& spaces) {
  const bool continuous = spaces.choices == 0;
  const int64_t size = continuous ? spaces.action.size() : spaces.choices;
  if (distribution.is_gaussian() != continuous || distribution.location().dim() != 2 ||
      distribution.location().size(1) != size ||
      (continuous && distribution.log_std().numel() != size)) {
    throw InputError(concat("for this task the policy must return a ",
                            continuous ? "gaussian with a mean and log-std" : "categorical",
                            " of shape [rows, ", size, "]"));
  }
}

class TensorActor : public Actor {
 public:
  TensorActor(const Policy& policy, const Spaces& spaces)
      : policy_(policy), parameters_(policy.parameters().cpu().clone()) {
    require_fit(distribution(std::vector<float>(spaces.observation.size())), spaces);
  }

  void act(std::span<const float> observation, Random* noise,
           std::span<float> action) const override {
    const Distribution choices = distribution(observation);
    if (choices.is_gaussian()) {
      sample_gaussian(download(choices.location()), download(choices.log_std()), noise, action);
    } else {
      action[0] = sample_categorical(download(choices.location()), noise);
    }
  }

 private:
  [[nodiscard]] Distribution distribution(std::span<const float> observation) const {
    use_one_tensor_thread();
    const at::NoGradGuard no_graph;
    try {
      // The copy is aligned, and MKL's last bits depend on alignment.
      return policy_.forward(parameters_,
                             borrow(observation.data(), {1, std::ssize(observation)}).clone());
    } catch (c10::Error& error) {
      error.add_context("in the policy's forward");
      throw;
    }
  }

  const Policy& policy_;
  Tensor parameters_;
};

}  // namespace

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
  return std::make_unique<TensorActor>(*this, context_.spaces);
}

void Policy::visit(const State& state) { visit_tensor(state, "parameters", parameters_); }

void Policy::set_parameters(const Tensor& initial) {
  parameters_ = initial.detach().flatten().to(at::kFloat).to(context_.device).clone();
}

}  // namespace keel
