#pragma once

#include <keel/algos/surrogate.h>
#include <keel/optimizers/adam.h>

namespace keel {

/// Vanilla policy gradient (Williams, 1992). Each update takes one Adam step on the whole batch.
class Vpg : public Algorithm {
 public:
  struct Options {
    AdvantageOptions advantages{};
    SurrogateOptions surrogate{};
    AdamOptions adam{.learning_rate = 3e-3};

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
