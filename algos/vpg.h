#pragma once

#include <keel/algos/surrogate.h>
#include <keel/optimizers/adam.h>

namespace keel {

/// Vanilla policy gradient (Williams, 1992). Each update takes one Adam step on the whole batch.
class Vpg : public Algorithm {
 public:
  struct Options {
    static constexpr const char* kOtherDefaults =
        "{sampler: {batch_steps: 1024, spike_shrinkage: 0}, value_function: {epochs: 10}}";

    AdvantageOptions advantages{.standardize = false};
    SurrogateOptions surrogate{};
    AdamOptions adam{.learning_rate = 3e-3, .decay = {.steps = kWholeRun}};

    void declare(OptionReader& reader) {
      advantages.declare(reader);
      surrogate.declare(reader);
      adam.declare(reader);
    }
  };

  Vpg(const Options& options, const Agent& agent);

  Metrics update(const Batch& batch) override;
  void visit(const State& state) override { adam_.visit(state); }

 private:
  Options options_;
  Agent agent_;
  Adam adam_;
};

}  // namespace keel
