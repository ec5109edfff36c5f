#include <keel/algos/natural_gradient.h>

#include <ATen/ops/scalar_tensor.h>

#include <keel/samplers/reward_signal.h>

namespace keel {

// With no signal, advantages are the critic's errors, and full steps along them make choices
// certain at random. With one, a bonus would only slow the learning. And a policy that is paid at
// every step and never fails has nothing to look for.
SurrogateOptions NaturalGradientOptions::surrogate_for(const Batch& batch,
                                                       const Context& context) const {
  // More would keep every choice even, where a policy that wanders finds some goals sooner.
  constexpr double kBonus = 0.2;
  SurrogateOptions options = surrogate;
  if (context.spaces.choices > 0 && !options.entropy_bonus) {
    const bool is_lost =
        !has_reward_signal(batch.host, context.ranks) && batch.host.rewards[0] <= 0;
    options.batch_bonus = at::scalar_tensor(is_lost ? kBonus * decay.at(batch.steps_before) : 0);
  }
  return options;
}

}  // namespace keel
