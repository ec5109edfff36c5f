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
    reader.add("learning_rate", learning_rate, "Adam's learning rate", above(0, 1e6));
    reader.add("max_gradient_norm", max_gradient_norm,
               "Clip the gradient to this L2 norm; null disables clipping", above(0, 1e30));
    decay.declare(reader);
  }
};

/// Adam (Kingma and Ba, 2015) with β₁ = 0.9, β₂ = 0.999 and ε = 1e-8. It shares memory with the
/// flat `parameters` tensor and updates it in place. All of its state is allocated at construction.
class Adam {
 public:
  Adam(const Tensor& parameters, const AdamOptions& options);

  /// Takes one descent step; negate `gradient` to maximise. `gradient` must have the parameters'
  /// shape, dtype and device. `steps_taken` counts environment steps, for learning rate decay.
  /// `length` multiplies this step's learning rate.
  void descend(const Tensor& gradient, int64_t steps_taken = 0, double length = 1);
  /// The two halves of `descend`, of which a graph can hold the second. Where `skip`, a float32
  /// scalar, is 1, the step changes nothing.
  void set_rate(int64_t steps_taken, double length = 1);
  void step(const Tensor& gradient, const Tensor& skip = {});
  /// On an accelerator, all that a step changes.
  [[nodiscard]] std::vector<Tensor> state() const {
    return {parameters_, mean_, square_, counter_};
  }
  /// Saves or loads the moments and update count, but not the parameters. Saving throws Error if
  /// the second moment is not finite.
  void visit(const State& state);

 private:
  AdamOptions options_;
  Tensor parameters_;
  Tensor mean_;
  Tensor square_;
  int64_t updates_ = 0;
  double rate_ = 0;
  // The same two, beside the parameters, if LibTorch's fused step is used.
  Tensor counter_;
  Tensor device_rate_;
};

}  // namespace keel
