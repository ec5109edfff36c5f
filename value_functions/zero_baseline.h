#pragma once

#include <ATen/ops/zeros_like.h>

#include <keel/core/options.h>
#include <keel/value_functions/value_function.h>

namespace keel {

/// A value function that always predicts 0. Advantages are then plain discounted returns (λ = 1).
/// One that reaches the batch's edge is completed with the batch's mean return.
class ZeroBaseline : public ValueFunction {
 public:
  struct Options {
    void declare(OptionReader& /*reader*/) {}
  };

  ZeroBaseline(const Options& /*options*/, const Context& /*context*/) {}

  [[nodiscard]] Tensor predict(const States& states) const override {
    return at::zeros_like(states.times);
  }
  void fit(const States& /*states*/, const Tensor& /*returns*/, int64_t /*steps_taken*/) override {}
  [[nodiscard]] bool learns() const override { return false; }
  void visit(const State& /*state*/) override {}
};

}  // namespace keel
