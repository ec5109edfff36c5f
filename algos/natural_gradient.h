#pragma once

#include <keel/algos/fisher.h>
#include <keel/algos/surrogate.h>
#include <keel/optimizers/schedule.h>

namespace keel {

/// The options that TRPO and NPG share.
struct NaturalGradientOptions {
  AdvantageOptions advantages{.fit_value_first = true};
  SurrogateOptions surrogate{};
  double max_kl = 0.05;
  Decay decay{.steps = kWholeRun, .floor = 0.05};
  CgOptions cg{.iterations = 10, .max_curvature = 0.13};
  FisherOptions fisher{};

  /// `surrogate`, with an entropy bonus for this batch if the actions are discrete and it has none.
  /// Every rank must call it.
  [[nodiscard]] SurrogateOptions surrogate_for(const Batch& batch, const Context& context) const;

  void declare(OptionReader& reader) {
    advantages.declare(reader);
    surrogate.declare(reader);
    reader.add("max_kl", max_kl,
               "Trust region size: mean KL divergence per update (TRPO's limit, NPG's target)",
               above(0));
    decay.declare(reader);
    cg.declare(reader);
    fisher.declare(reader);
  }
};

}  // namespace keel
