// A linear Gaussian policy. Its forward pass is all that TRPO needs.
//     custom_policy train trpo InvertedPendulum-v5 policy.type=linear total_steps=50000
#include <ATen/ops/zeros.h>

#include <keel/experiments/launch.h>

class LinearPolicy : public keel::Policy {
 public:
  explicit LinearPolicy(const keel::Context& context) : Policy(context) {
    // A row of weights for each observation, a row of biases, and a row of log-stds.
    set_parameters(
        at::zeros({context.spaces.observation.size() + 2, context.spaces.action.size()}));
  }

  [[nodiscard]] keel::Distribution forward(const at::Tensor& parameters,
                                           const at::Tensor& observations) const override {
    const int64_t inputs = observations.size(1);
    const at::Tensor rows = parameters.view({inputs + 2, -1});
    const at::Tensor mean = rows[inputs].addmm(observations, rows.slice(0, 0, inputs));
    return keel::Distribution::gaussian(mean, rows[inputs + 1]);
  }
};

int main(int argc, char** argv) {
  keel::Registry registry;
  registry.add_policy<LinearPolicy>("linear", "A linear Gaussian policy");
  return keel::launch(argc, argv, registry);
}
