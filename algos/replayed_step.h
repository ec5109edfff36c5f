#pragma once

#include <keel/algos/natural_gradient.h>
#include <keel/tensors/replay.h>

namespace keel {

/// The policy step of trpo.cc as one CUDA graph and one wait. It gives the same result, but makes
/// its decisions by masks on the device, where that code has branches on the host.
class ReplayedStep {
 public:
  /// With no `search`, it is the step of npg.cc.
  ReplayedStep(const Agent& agent, const NaturalGradientOptions& options,
               std::optional<LineSearchOptions> search);

  /// Whether the run has graphs.
  explicit operator bool() const { return replay_.is_on(); }
  /// Changes the policy, and returns what `Surrogate::report` would.
  Metrics operator()(const Samples& samples, const SurrogateOptions& objective, double max_kl);

 private:
  [[nodiscard]] Tensors step(const Samples& samples, const SurrogateOptions& objective,
                             const Tensor& max_kl, int trials) const;

  Agent agent_;
  NaturalGradientOptions options_;
  std::optional<LineSearchOptions> search_;
  Replay replay_;
};

}  // namespace keel
