#pragma once

#include <optional>

#include <keel/core/options.h>
#include <keel/optimizers/schedule.h>
#include <keel/tensors/context.h>

namespace keel {

struct AdamOptions {
  double learning_rate = 1e-3;
  std::optional<double> max_gradient_norm{};
  Decay decay{};

  void declare(OptionReader& reader) {
    reader.add("learning_rate", learning_rate, "Adam's step size", above(0, 1e6));
    reader.add("max_gradient_norm", max_gradient_norm, "Longer gradients are scaled to this length",
               above(0, 1e30));
    decay.declare(reader);
  }
};

/// Adam (Kingma and Ba, 2015) over one flat tensor, which it changes in place. All of its state is
/// allocated at construction.
class Adam {
 public:
  Adam(const Tensor& parameters, const AdamOptions& options);

  /// One step against `gradient`. `steps_taken`, in environment steps, sets the decay.
  void descend(const Tensor& gradient, int64_t steps_taken = 0);
  void visit(const State& state);

 private:
  AdamOptions options_;
  Tensor parameters_;
  Tensor mean_;
  Tensor square_;
  int64_t updates_ = 0;
};

}  // namespace keel
