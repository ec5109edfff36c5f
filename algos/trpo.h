#pragma once

#include <keel/algos/natural_gradient.h>

namespace keel {

/// Trust region policy optimisation (Schulman et al., 2015).
class Trpo : public Algorithm {
 public:
  struct Options : NaturalGradientOptions {
    LineSearchOptions line_search{};

    void declare(OptionReader& reader) {
      NaturalGradientOptions::declare(reader);
      line_search.declare(reader);
    }
  };

  Trpo(const Options& options, const Agent& agent);

  Metrics update(const Batch& batch) override;

 private:
  Options options_;
  Agent agent_;
};

}  // namespace keel
