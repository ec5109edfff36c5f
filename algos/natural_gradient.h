#pragma once

#include <keel/algos/fisher.h>
#include <keel/algos/surrogate.h>
#include <keel/optimizers/schedule.h>

namespace keel {

/// The options that TRPO and NPG share.
struct NaturalGradientOptions {
  AdvantageOptions advantages{.fit_value_first = true};
  SurrogateOptions surrogate{};
  /// If unset, see `first_kl`.
  std::optional<double> max_kl{};
  Decay decay{.steps = kWholeRun, .floor = 0.05};
  CgOptions cg{.iterations = 10, .max_curvature = 0.13};
  FisherOptions fisher{};

  /// A mean KL is mostly that of the common states, so a rare state's choices can move much
  /// further.
  [[nodiscard]] double first_kl(const Spaces& spaces) const {
    return max_kl.value_or(spaces.choices > 0 ? 0.02 : 0.05);
  }
  /// The KL limit of the batch's step.
  [[nodiscard]] double kl_for(const BatchHeader& batch, const Spaces& spaces) const {
    return first_kl(spaces) * decay.at(batch.steps_before) * batch.kl_share;
  }
  /// `surrogate`, with an entropy bonus for this batch if the actions are discrete and it has none.
  /// Every rank must call it.
  [[nodiscard]] SurrogateOptions surrogate_for(const Batch& batch, const Context& context) const;

  void declare(OptionReader& reader) {
    advantages.declare(reader);
    surrogate.declare(reader);
    reader.add("max_kl", max_kl,
               "Trust region size: mean KL divergence per update (TRPO's limit, NPG's target); "
               "null is 0.05, or 0.02 with discrete actions",
               above(0));
    decay.declare(reader);
    cg.declare(reader);
    fisher.declare(reader);
  }
};

}  // namespace keel
