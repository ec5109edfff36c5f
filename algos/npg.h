#pragma once

#include <keel/algos/natural_gradient.h>

namespace keel {

/// Natural policy gradient (Kakade, 2001), with its step scaled to a predicted KL divergence.
class Npg : public Algorithm {
 public:
  using Options = NaturalGradientOptions;

  Npg(const Options& options, const Agent& agent);

  Metrics update(const Batch& batch) override;

 private:
  Options options_;
  Agent agent_;
};

}  // namespace keel
