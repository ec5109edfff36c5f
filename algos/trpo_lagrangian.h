#pragma once

#include <keel/algos/constrained.h>
#include <keel/optimizers/multiplier.h>

namespace keel {

/// TRPO on the Lagrangian: the reward's advantage, less each cost's times its multiplier. A
/// multiplier rises while its cost is above the aim, and falls while it is below.
class TrpoLagrangian : public ConstrainedAlgorithm {
 public:
  struct Options : ConstrainedOptions {
    MultiplierOptions multiplier{};

    void declare(OptionReader& reader) {
      ConstrainedOptions::declare(reader);
      multiplier.declare(reader);
    }
  };

  TrpoLagrangian(const Options& options, const Agent& agent);

  void visit(const State& state) override;

 private:
  Metrics improve_policy(const Samples& rewards, const std::vector<Cost>& costs,
                         double max_kl) override;

  std::map<std::string, Multiplier> multipliers_;
  ReplayedStep replayed_{agent(), options(), options().line_search};
};

}  // namespace keel
