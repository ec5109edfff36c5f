// One update on a device, against the same update on the CPU.
#include <keel/algos/trpo.h>
#include <keel/value_functions/mlp_value_function.h>

#include "support/devices.h"
#include "support/source_path.h"

namespace keel {
namespace {

using Agreement = DeviceTest;
KEEL_ON_EVERY_DEVICE(Agreement);

TEST_P(Agreement, OfGradientFisherProductAndStep) {
  for (const FisherMethod method : {FisherMethod::kAutograd, FisherMethod::kClosedForm}) {
    Bandit host(continuous_spaces(17, 6), {}, 2048);
    Bandit other(continuous_spaces(17, 6), {}, 2048, device());
    const Tensor start = host.policy.parameters().clone();
    const Tensor vector = at::randn_like(start);
    const Samples host_samples = host.samples();
    const Samples samples = other.samples();

    const double gradient_error = relative_error(Surrogate(other.agent, samples).gradient(),
                                                 Surrogate(host.agent, host_samples).gradient());
    const double fisher_error =
        relative_error(FisherProduct(other.agent, samples, {method})(vector.to(device())),
                       FisherProduct(host.agent, host_samples)(vector));
    Trpo::Options options;
    Trpo(options, host.agent).update(host.batch);
    options.fisher.method = method;
    Trpo(options, other.agent).update(other.batch);
    const double step_cosine =
        cosine(other.policy.parameters().cpu() - start, host.policy.parameters() - start);

    EXPECT_LT(gradient_error, 1e-5);
    EXPECT_LT(fisher_error, 1e-5);
    EXPECT_GT(step_cosine, 0.999);
    std::cout << "agreement of " << device() << " with the CPU: gradient " << gradient_error
              << ", Fisher product " << fisher_error << ", 1 - cosine " << 1 - step_cosine << '\n';
  }
}

TEST_P(Agreement, OfTheCriticsFit) {
  const std::vector<MlpOptions> networks = {
      {.hidden = {}}, {.hidden = {9, 7}}, {.hidden = {9}, .activation = Activation::kRelu}};
  at::manual_seed(2);
  const States states{at::randn({101, 5}), at::zeros({101})};
  const Tensor returns = states.observations.sum(1).tanh() + 2;
  for (const MlpOptions& network : networks) {
    const auto change_on = [&](at::Device where) {
      const Bandit bandit(continuous_spaces(), {}, 101, where);
      // Minibatches of 51 and 50 rows.
      MlpValueFunction critic({.network = network, .minibatches = {3, 64}}, bandit.context);
      const States there{states.observations.to(where), states.times.to(where)};
      const Tensor before = critic.predict(there);
      critic.fit(there, returns.to(where), 0);
      return (critic.predict(there) - before).cpu();
    };
    EXPECT_LT(relative_error(change_on(device()), change_on(at::kCPU)), 1e-3);
  }
}

TEST_P(Agreement, ARunMovesBetweenDevices) {
  Arrays state;
  {
    Trainer first(garage({}));
    run_epochs(first, 3);
    state = first.state();
  }
  {
    Trainer host(Config::load(source_path("examples/garage.yaml")));
    host.restore(state);
    EXPECT_TRUE(host.state() == state);
    run_epochs(host, 3);
    state = host.state();
  }
  Trainer last(garage({}));
  last.restore(state);
  EXPECT_TRUE(last.state() == state);
  run_epochs(last, 4);
  EXPECT_EQ(last.epoch(), 10);
}

TEST_P(Agreement, ResumingIsExact) {
  Arrays halfway;
  Arrays whole;
  {
    Trainer unbroken(garage({}));
    run_epochs(unbroken, 2);
    halfway = unbroken.state();
    run_epochs(unbroken, 2);
    whole = unbroken.state();
  }
  Trainer resumed(garage({}));
  resumed.restore(halfway);
  run_epochs(resumed, 2);
  EXPECT_TRUE(resumed.state() == whole);
}

}  // namespace
}  // namespace keel
