#pragma once

#include <keel/algos/surrogate.h>
#include <keel/optimizers/adam.h>
#include <keel/optimizers/minibatches.h>
#include <keel/tensors/replay.h>

namespace keel {

/// Proximal policy optimisation with the clipped objective (Schulman et al., 2017). Each update
/// makes several passes of minibatch Adam steps over the batch, with no KL penalty or early
/// stopping.
class Ppo : public Algorithm {
 public:
  struct Options {
    static constexpr const char* kOtherDefaults =
        "{sampler: {spike_shrinkage: 0}, value_function: {epochs: 10}}";

    AdvantageOptions advantages{.standardize = false};
    SurrogateOptions surrogate{};
    double clip = 0.2;
    AdamOptions adam{
        .learning_rate = 3e-4, .max_gradient_norm = 0.5, .decay = {.steps = kWholeRun}};
    MinibatchOptions minibatches{};

    void declare(OptionReader& reader) {
      advantages.declare(reader);
      surrogate.declare(reader);
      reader.add("clip", clip, "PPO's clip range: the likelihood ratio is clipped to 1 ± this",
                 above(0, 1e6));
      adam.declare(reader);
      minibatches.declare(reader);
    }
  };

  Ppo(const Options& options, const Agent& agent);

  Metrics update(const Batch& batch) override;
  void visit(const State& state) override { adam_.visit(state); }

 private:
  Tensor descend(const States& states, const Tensors& inputs);

  Options options_;
  Agent agent_;
  Adam adam_;
  Minibatches minibatches_;
  Replay replay_;
};

/// Each row's clipped objective. `bounds` has the lowest and the highest ratio.
Tensor clipped_objectives(const Tensor& log_ratios, const Tensor& advantages, const Tensor& bounds);

}  // namespace keel
