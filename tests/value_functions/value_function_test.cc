#include <keel/value_functions/linear_baseline.h>
#include <keel/value_functions/mlp_value_function.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

TEST(LinearBaseline, RecoversAFunctionOfItsFeatures) {
  const Bandit bandit;
  const States states{at::randn({300, 5}), at::arange(300, at::kFloat)};
  const Tensor returns = 3 * states.observations.select(1, 0) -
                         states.observations.select(1, 4).square() + (states.times / 100).pow(3) +
                         7;
  LinearBaseline baseline({.ridge = 1e-10}, bandit.context);
  baseline.fit(states, returns, 0);
  EXPECT_LT(relative_error(baseline.predict(states), returns), 1e-5);
}

TEST(MlpValueFunction, FitsWhenTheMinibatchLeavesOneRowOver) {
  const Bandit bandit;
  const States states{at::randn({65, 5}), at::zeros({65})};
  const Tensor returns = states.observations.sum(1).tanh() + 2;
  MlpValueFunction critic({.minibatches = {.epochs = 300, .size = 64}}, bandit.context);
  critic.fit(states, returns, 0);
  EXPECT_LT(relative_error(critic.predict(states), returns), 0.1);
}

}  // namespace
}  // namespace keel
